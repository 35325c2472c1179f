package fsm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
)

func TestAWillNeedsItsPermissionAndRoomWhenItFallsDue(t *testing.T) {
	for change, published := range map[string]bool{
		"wait ms=1":                                        true,
		"DeleteUser on=3.1 Name=device":                    false,
		"DeletePermission on=3.1 VHost=/ User=device":      false,
		"PutPermission on=3.1 VHost=/ User=device Read=.*": false,
		"PutTopicPermission on=3.1 VHost=/ User=device Exchange=amq.topic Write=^other":       false,
		"PutTopicPermission on=3.1 VHost=/ User=device Exchange=amq.topic Write=^{client_id}": true,
		"SetLimit on=3.1 Name=/ Quota=max-stored-bytes Value=6":                               true,
		"SetLimit on=3.1 Name=/ Quota=max-stored-bytes Value=5":                               false,
	} {
		s := newScript(t, command.MachineVersion)
		s.step("PutUser on=3.1 Name=device\nPutPermission on=3.1 VHost=/ User=device Write=.*")
		s.step("mqtt-connect client=watcher\nmqtt-subscribe filter=d qos=1\nmqtt-publish topic=kept retain body=0123456789")
		s.step("mqtt-connect on=2.1 as=device client=d topic=d will=gone ExpirySeconds=60 WillDelaySeconds=5\nCloseConnection on=2.1")
		s.step(change)
		got := s.step("wait ms=5000\ndrops")
		if strings.Contains(got, "body=gone") != published || strings.Contains(got, "refused=1") == published {
			t.Errorf("after %s:\n%s", change, got)
		}
	}
}

func TestSubscribingAgainAndAgainPilesUpNoRetainedMessages(t *testing.T) {
	const topics = 1000
	for change, most := range map[string]int{"wait ms=1": replayAhead, "SetLimit on=3.1 Name=/ Quota=max-stored-bytes Value=1000": 1} {
		s := newScript(t, command.MachineVersion)
		var publishes strings.Builder
		for i := range topics {
			fmt.Fprintf(&publishes, "mqtt-publish topic=t/%d qos=1 body=x retain\n", i)
		}
		s.step("mqtt-connect client=c\n" + publishes.String() + "wait ms=1")
		s.step(change)
		for range replayAhead/topics + 2 {
			s.step("mqtt-subscribe filter=t/+ qos=1\nwait ms=1")
		}
		if q, _ := s.View().Queue("/", "mqtt-subscription-cqos1"); int(q.Ready) != most {
			t.Errorf("after %s, %d are ready, and not %d", change, q.Ready, most)
		}
	}
}

func TestAFilterHasALimitOnItsLevels(t *testing.T) {
	s := newScript(t, command.MachineVersion)
	deepest := strings.Repeat("a/", maxFilterLevels-1) + "#"
	got := s.step(fmt.Sprintf("mqtt-connect client=c\nmqtt-subscribe filter=%s,a/%[1]s,$share/g/a/%[1]s", deepest))
	if !strings.Contains(got, "0x00 0x97 0x97") {
		t.Fatal(got)
	}
}

func TestAStoredUserDoesNotInheritTheTopicsOfATokenWithItsName(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(command.PutTopicPermission{VHost: "/", User: "guest", Exchange: mqtt.Exchange, Write: ".*", Read: "^own"})
	reopen := func(p *command.Principal) {
		c.buffer.AddNoWait(0, command.CloseConnection{})
		peer := command.Peer{User: "guest", VHost: "/", Protocol: command.MQTTProtocol, ClientID: "c"}
		c.buffer.AddNoWait(0, command.OpenConnection{Peer: peer, Principal: p})
		c.buffer.AddNoWait(1, command.OpenChannel{Number: 1})
	}
	reopen(&command.Principal{Grants: []command.Grant{{Access: configure, Name: ".*"}, {Access: write, Name: ".*"}, {Access: read, Name: ".*"}}})
	c.must(command.MQTTConnect{ExpirySeconds: 60}, command.MQTTSubscribe{Subscriptions: []mqtt.Subscription{{Filter: "secret"}}})
	c.restore(c.Snapshot())
	reopen(nil)
	if err := c.do(command.MQTTConnect{ExpirySeconds: 60}); err == nil || !strings.Contains(err.Text, "topic 'secret'") {
		t.Fatalf("resuming gave %v", err)
	}
}
