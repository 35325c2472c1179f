package mqtttest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/warren-broker/warren/internal/mqtt"
)

// A story begins on a node that is then killed, and returns its end, for a node that lives.
type story func(doomed, spared site) (end func())

var stories = map[string]story{
	"QoS 2 is exactly once": func(doomed, spared site) func() {
		c, p := doomed.connect("c", lasting).subscribe("t", 2), doomed.connect("p", lasting)
		p.publish(message("t", 2), "released").offer(message("t", 2), "unreleased").expect("PUBREC 1")
		c.expect("PUBLISH t qos=2 id=1 released", "PUBLISH t qos=2 id=2 unreleased").ack(mqtt.PUBREC, 1).expect("PUBREL 1")
		return func() {
			again := mqtt.Publish{Topic: []byte("t"), QoS: 2, Dup: true}
			spared.resume("p").publish(again, "unreleased").publish(message("t", 2), "new")
			spared.resume("c").expect("PUBREL 1", "PUBLISH t qos=2 id=2 dup unreleased", "PUBLISH t qos=2 id=3 new").expectNoMore()
		}
	},
	"retained messages are replicated": func(doomed, spared site) func() {
		brief := retained("r/brief", 1)
		brief.Properties = brief.Properties.AppendNumber(mqtt.MessageExpiry, 0)
		doomed.connect("p").publish(retained("r/a", 1), "a").publish(retained("r/b/c", 2), "b").publish(brief, "expired")
		return func() {
			spared.connect("c").subscribe("r/#", 0).expect("PUBLISH r/a retain a", "PUBLISH r/b/c retain b").expectNoMore()
		}
	},
	"a will is published once": func(doomed, spared site) func() {
		watcher := spared.connect("watcher").subscribe("w", 2)
		doomed.connect("c", lasting, will(message("w", 2), "gone"))
		return func() {
			watcher.expect("PUBLISH w qos=2 id=1 gone")
			spared.resume("c").leave(mqtt.Disconnect{})
			watcher.expectNoMore()
		}
	},
	"a share passes on what a lost member held": func(doomed, spared site) func() {
		lost, other := doomed.connect("lost", lasting).subscribe("$share/g/t", 1), spared.connect("other").subscribe("$share/g/t", 1)
		doomed.connect("p").publish(message("t", 1), "1", "2")
		lost.expect("PUBLISH t qos=1 id=1 1")
		return func() { other.expect("PUBLISH t qos=1 id=1 2", "PUBLISH t qos=1 id=2 1").expectNoMore() }
	},
	"a session resumes on another node": func(doomed, spared site) func() {
		doomed.connect("c", lasting).subscribe("t", 1).leave(mqtt.Disconnect{})
		doomed.connect("p").publish(message("t", 1), "before")
		return func() {
			spared.connect("p").publish(message("t", 1), "after")
			spared.resume("c").expect("PUBLISH t qos=1 id=1 before", "PUBLISH t qos=1 id=2 after").expectNoMore()
		}
	},
	"dots and stars arrive as sent": func(doomed, spared site) func() {
		doomed.connect("c", lasting).subscribe("v1.0/+", 1).leave(mqtt.Disconnect{})
		doomed.connect("p").publish(message("v1/0/x", 1), "other").publish(message("v1.0/a.b*c", 1), "x")
		return func() { spared.resume("c").expect("PUBLISH v1.0/a.b*c qos=1 id=1 x").expectNoMore() }
	},
	"overlapping filters deliver once": func(doomed, spared site) func() {
		doomed.connect("c", lasting).subscribe("t/#", 0).subscribe("t/+", 2).subscribe("t/x", 1).leave(mqtt.Disconnect{})
		doomed.connect("p").publish(message("t/x", 2), "before")
		return func() {
			spared.connect("p").publish(message("t/x", 2), "after")
			spared.resume("c").expect("PUBLISH t/x qos=2 id=1 before", "PUBLISH t/x qos=2 id=2 after").expectNoMore()
		}
	},
	"a client id has one owner": func(doomed, spared site) func() {
		first, second := spared.connect("c", lasting), doomed.resume("c")
		first.expectClose(mqtt.SessionTakenOver)
		return func() {
			second.expect("closed")
			spared.resume("c")
		}
	},
}

// All stories share one death, which is the leader's.
func TestNothingIsLostWithANode(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	leader, survivor := c.Leader(), c.Followers()[0]
	ends := map[string]func(){}
	for name, begin := range stories {
		s := c.newSite(t, leader, mqtt.V5)
		t.Log("begin:", name)
		ends[name] = begin(s, s.at(survivor))
	}
	leader.Kill()
	c.Leader()
	for name, end := range ends {
		t.Log("end:", name)
		end()
	}

	// This changes the whole cluster, so it cannot run beside the other checks.
	s := c.newSite(t, survivor, mqtt.V311)
	s.api(http.MethodPut, "/global-parameters/mqtt_port_to_vhost_mapping", fmt.Sprintf(`{"value":{%q:%q}}`, s.port(), s.vhost))
	s.connect("mapped", login("guest", "guest"))
	s.expectInAPI("/mqtt/sessions/VHOST", `"client_id":"mapped"`)
}
