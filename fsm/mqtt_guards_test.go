package fsm

import (
	"cmp"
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
		"SetLimit on=3.1 Name=/ Quota=max-stored-bytes Value=25":                              true,
		"SetLimit on=3.1 Name=/ Quota=max-stored-bytes Value=24":                              false,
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

func TestAnotherUserResumesNoMessagesThatTheyMayNotRead(t *testing.T) {
	const (
		subscribe = "mqtt-subscribe filter=own/+,secret qos=1\n"
		secret    = "mqtt-publish on=2.1 topic=secret qos=1 body=hidden\n"
		own       = "mqtt-publish on=2.1 topic=own/1 qos=1 body=open\n"
		giveUp    = "MQTTUnsubscribe Filters=secret\n"
		leave     = "CloseConnection\n"
	)
	for name, c := range map[string]struct{ steps, refusal string }{
		"only allowed topics": {subscribe + own + own + giveUp + leave, ""},
		"in flight":           {subscribe + secret + giveUp + leave, "may not read"},
		"ready":               {subscribe + own + secret + giveUp + leave, "may not read"},
		"not yet written":     {"mqtt-subscribe filter=secret\n" + secret + giveUp, "may not read"},
		"of a share":          {"mqtt-subscribe filter=$share/g/secret qos=1\n" + secret + "MQTTUnsubscribe Filters=$share/g/secret\n", "may not read"},
		"of a deleted queue":  {subscribe + secret + leave + "DeleteQueue on=3.1 Name=mqtt-subscription-cqos1", "may not read"},
		"too many to check":   {subscribe + strings.Repeat(own, maxCheckedMessages) + secret + giveUp + leave, "more messages than"},
	} {
		s := newScript(t, command.MachineVersion)
		s.step("PutUser on=3.1 Name=other\nPutPermission on=3.1 VHost=/ User=other Configure=.* Write=.* Read=.*")
		s.step(`PutTopicPermission on=3.1 VHost=/ User=other Exchange=amq.topic Read=^own\.\*$`)
		s.step("mqtt-connect client=c ExpirySeconds=60 ReceiveMaximum=1\nmqtt-connect on=2.1 client=p")
		s.step(c.steps)
		got := s.step("mqtt-connect on=4.1 as=other client=c ExpirySeconds=60")
		if strings.Contains(got, "hidden") || !strings.Contains(got, cmp.Or(c.refusal, "body=open")) {
			t.Errorf("%s: the other user got%s", name, got)
		}
		if got := s.step("mqtt-connect on=5.1 client=c"); !strings.Contains(got, "PUBLISH") && name != "not yet written" {
			t.Errorf("%s: the first user got%s", name, got)
		}
	}
}

func TestOtherProtocolsAreNoWayRoundTopicPermissions(t *testing.T) {
	s := newScript(t, command.MachineVersion)
	s.step("PutUser on=3.1 Name=other\nPutPermission on=3.1 VHost=/ User=other Configure=.* Write=.* Read=.*")
	s.step("PutTopicPermission on=3.1 VHost=/ User=other Exchange=amq.topic Read=^own")
	s.step("mqtt-connect client=c ExpirySeconds=60\nmqtt-subscribe filter=secret qos=1\nCloseConnection\npublish on=3.1 exchange=amq.topic key=secret body=hidden")
	s.step("DeclareQueue on=4.1 as=other Name=elsewhere")
	for i, take := range []string{"Get?", "Consume Tag=t", "Redrive To=elsewhere"} {
		got := s.step(fmt.Sprintf("%s on=4.%d Queue=mqtt-subscription-cqos1", take, i+1))
		if !strings.Contains(got, "may not read every topic") {
			t.Errorf("%s gave%s", take, got)
		}
	}
	if got := s.step("Get? on=3.1 Queue=mqtt-subscription-cqos1"); !strings.Contains(got, "hidden") {
		t.Errorf("a user without topic permissions got%s", got)
	}
	s.step("PutTopicPermission on=3.1 VHost=/ User=other Exchange=amq.topic Read=^.*$")
	if got := s.step("Get? on=4.9 Queue=mqtt-subscription-cqos1"); strings.Contains(got, "refused") {
		t.Errorf("a user who may read every topic got%s", got)
	}
}

func TestAWillKeepsToTheLimitOnFanOut(t *testing.T) {
	for queues, published := range map[int]bool{2: true, 3: false} {
		s := newScript(t, command.MachineVersion)
		limits := command.DefaultLimits()
		limits.FanOut = 2
		s.nodes[1] = s.leader.openEpoch("b", s.nodes[1], limits)
		for i := range queues {
			s.step(fmt.Sprintf("DeclareQueue Name=q%d\nBindQueue Source=amq.topic Destination=q%[1]d RoutingKey=d", i))
		}
		s.step("mqtt-connect on=10.1 client=d topic=d will=gone")
		got := s.step("end-second-node\nwait ms=1\nlist\ndrops")
		if strings.Contains(got, "[gone]") != published || strings.Contains(got, "refused=1") == published {
			t.Errorf("with %d queues:%s", queues, got)
		}
	}
}

func TestRetainedAndInFlightMessagesCountWithTheirEnvelopes(t *testing.T) {
	topic := strings.Repeat("t", 200)
	for kind, steps := range map[string]struct{ hold, release string }{
		"retained": {
			"mqtt-publish retain body=x topic=" + topic,
			"mqtt-publish retain body= topic=" + topic,
		},
		"in flight": {
			"mqtt-subscribe filter=+ qos=1\nmqtt-publish qos=1 body=x topic=" + topic,
			"mqtt-ack PUBACK=1",
		},
	} {
		s := newScript(t, command.MachineVersion)
		s.step("mqtt-connect client=c\n" + steps.hold)
		held := s.StoredBytes()
		s.restore(s.Snapshot())
		if held <= int64(len(topic)) || s.StoredBytes() != held {
			t.Errorf("%s: %d bytes are counted, and %d after a restore", kind, held, s.StoredBytes())
		}
		s.step(steps.release)
		if left := s.StoredBytes(); left != 0 {
			t.Errorf("%s: %d bytes are still counted", kind, left)
		}
	}
}
