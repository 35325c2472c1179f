package mqtttest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

func (s site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s site) amqpChannel() *amqp.Channel {
	conn, err := amqp.Dial("amqp://guest:guest@" + s.node.Addrs.AMQP + "/" + s.vhost)
	s.must(err)
	s.t.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	s.must(err)
	return channel
}

// addUser makes a user of the site's own, and returns the way to log in as them.
func (s site) addUser(configure string) (name string, as option) {
	name = s.vhost + "-device"
	s.api(http.MethodPut, "/users/"+name, `{"password":"secret","tags":""}`)
	s.api(http.MethodPut, "/permissions/VHOST/"+name, fmt.Sprintf(`{"configure":%q,"write":".*","read":".*"}`, configure))
	return name, login(s.vhost+":"+name, "secret")
}

func (s site) expectInAPI(path string, texts ...string) {
	s.t.Helper()
	answer := s.api(http.MethodGet, path, "")
	for _, text := range texts {
		if !strings.Contains(answer, text) {
			s.t.Fatalf("%s lacks %s: %s", path, text, answer)
		}
	}
}

var beyondTheStandard = []check{
	{"AMQP clients exchange messages with devices", only5, func(s site) {
		channel := s.amqpChannel()
		_, err := channel.QueueDeclare("q", true, false, false, false, nil)
		s.must(err)
		s.must(channel.QueueBind("q", "up.*.#", "amq.topic", false, nil))
		deliveries, err := channel.Consume("q", "", true, false, false, false, nil)
		s.must(err)
		sent := message("up/v1.0", 1)
		sent.Properties = append(mqtt.Properties{}.AppendData(mqtt.ContentType, []byte("text")).AppendData(mqtt.CorrelationData, []byte("7")).
			AppendData(mqtt.ResponseTopic, []byte("down/c")), userProperties("unit", "K")...)
		c := s.connect("c").subscribe("down/+", 1).publish(sent, "question")
		d := testcluster.Receive(s.t, "the device's message", deliveries)
		headers := amqp.Table{"x-mqtt-topic": "up/v1.0", "x-reply-to-topic": "down.c", "unit": "K"}
		if d.RoutingKey != "up.v1.0" || d.DeliveryMode != 2 || d.ContentType != "text" || d.CorrelationId != "7" || !reflect.DeepEqual(d.Headers, headers) {
			s.t.Fatalf("got %+v", d)
		}

		s.must(channel.Tx())
		s.must(channel.Publish("amq.topic", "down.c", false, false, amqp.Publishing{DeliveryMode: 2, Headers: amqp.Table{"n": 5}, Body: []byte("answer")}))
		s.must(channel.Publish("amq.topic", "down.#", false, false, amqp.Publishing{Body: []byte("transient")}))
		s.must(channel.TxCommit())
		c.expect("PUBLISH down/c qos=1 id=1 answer").expectProperties(userProperties("n", "5")).expect("PUBLISH down/_ transient")
	}},
	{"large messages", oasis, func(s site) {
		payload := strings.Repeat("0123456789abcdef", 1<<16)
		p := s.connect("p").publish(retained("t", 2), payload)
		c := s.connect("c").subscribe("t", 1)
		if got := c.next(); string(c.last.Payload) != payload {
			s.t.Fatalf("got %s with %d bytes", got, len(c.last.Payload))
		}
		p.offer(message("t", 1), payload+"!").expectClose(mqtt.PacketTooLarge)
	}},
	{"logins and vhosts", only5, func(s site) {
		s.connect(s.vhost, func(c *mqtt.Connect) { c.User, c.Password = nil, nil })
		s.expectInAPI("/mqtt/sessions/%2F/VHOST", `"user":"guest"`)
		s.try("c", login("missing:guest", "guest")).expect("CONNACK 0x87")
		s.api(http.MethodPut, "/vhost-limits/VHOST/max-connections", `{"value":0}`)
		s.try("c").expect("CONNACK 0x97")
	}},
	{"permissions", oasis, func(s site) {
		name, asDevice := s.addUser("qos1$")
		s.api(http.MethodPut, "/topic-permissions/VHOST/"+name, `{"exchange":"amq.topic","write":"^d\\.{client_id}$","read":"^d\\.{client_id}$"}`)
		refused := map[mqtt.Version]string{mqtt.V311: "0x80", mqtt.V5: "0x87"}[s.version]
		c := s.connect("c", asDevice)
		c.askFor(nil, mqtt.Subscription{Filter: "d/c", Options: 1}, mqtt.Subscription{Filter: "d/+", Options: 1}, mqtt.Subscription{Filter: "d/c"})
		c.expect("SUBACK 0x01 "+refused+" "+refused).offer(message("d/c", 0), "own").expect("PUBLISH d/c own")
		c.offer(retained("d/other", 1), "forbidden").expectClose(mqtt.NotAuthorized)
		s.connect("watcher").subscribe("#", 0).expectNoMore()

		s.api(http.MethodPut, "/users/"+name, `{"password":"secret","tags":"management"}`)
		answer, err := http.Get("http://" + name + ":secret@" + s.node.Addrs.HTTP + "/api/queues/" + s.vhost + "/mqtt-subscription-watcherqos0/messages")
		s.must(err)
		defer answer.Body.Close()
		if text, _ := io.ReadAll(answer.Body); !strings.Contains(string(text), "may not read every topic") {
			s.t.Fatalf("browsing another's session gave %s", text)
		}
	}},
	{"a full queue and a quota refuse", oasis, func(s site) {
		s.api(http.MethodPut, "/policies/VHOST/full", `{"pattern":"away","definition":{"max-length":1,"overflow":"reject-publish"}}`)
		s.api(http.MethodPut, "/vhost-limits/VHOST/max-queues", `{"value":2}`)
		s.connect("away", lasting).subscribe("t", 1).leave(mqtt.Disconnect{})
		c, p := s.connect("c").subscribe("t", 0), s.connect("p").publish(message("t", 2), "fits")
		c.expect("PUBLISH t fits").askFor(nil, mqtt.Subscription{Filter: "u", Options: 1})
		c.expect(map[mqtt.Version]string{mqtt.V311: "SUBACK 0x80", mqtt.V5: "SUBACK 0x97"}[s.version])
		p.offer(message("t", 2), "refused").expect(map[mqtt.Version]string{mqtt.V311: "closed", mqtt.V5: "PUBREC 1 0x97"}[s.version])
		c.expectNoMore()
	}},
	{"an ack behind a refused publish does not apply", []mqtt.Version{mqtt.V311}, func(s site) {
		s.api(http.MethodPut, "/policies/VHOST/full", `{"pattern":"away","definition":{"max-length":1,"overflow":"reject-publish"}}`)
		s.connect("away", lasting).subscribe("out", 1).leave(mqtt.Disconnect{})
		relay := s.connect("relay", lasting).subscribe("in", 1)
		s.connect("p").publish(message("out", 1), "fills").publish(message("in", 1), "job")
		relay.expect("PUBLISH in qos=1 id=1 job")
		passedOn := mqtt.Publish{Topic: []byte("out"), QoS: 1, PacketID: 1}
		relay.send(mqtt.Ack{Type: mqtt.PUBACK, PacketID: 1}.Append(passedOn.Append(nil, s.version), s.version)).expect("closed")
		s.resume("relay", lasting).expect("PUBLISH in qos=1 id=1 dup job")
	}},
	{"a deleted queue closes its client", only5, func(s site) {
		c := s.connect("c", lasting).subscribe("t", 1)
		s.api(http.MethodDelete, "/queues/VHOST/mqtt-subscription-cqos1", "")
		c.expectClose(mqtt.AdministrativeAction)
	}},
	{"an operator lists and clears", only5, func(s site) {
		c := s.connect("a/b", lasting).subscribe("$share/g/t", 1).subscribe("u/+", 2|mqtt.NoLocal)
		s.connect("p").publish(retained("r/1", 1), "one").publish(retained("r/2", 0), "two").publish(retained("s", 0), "three").leave(mqtt.Disconnect{})
		s.expectInAPI("/connections", `"protocol":"MQTT 5-0"`)
		s.expectInAPI("/mqtt/sessions/VHOST", `"client_id":"a/b"`, `"connected":true`, `"subscriptions":2`)
		s.expectInAPI("/mqtt/sessions/VHOST/a%2Fb", `"filter":"$share/g/t"`, `"filter":"u/+"`, `"no_local":true`)
		s.expectInAPI("/mqtt/retained/VHOST", `"topic":"r/1"`, `"payload_bytes":5`)
		if export := s.api(http.MethodGet, "/definitions/VHOST", ""); strings.Contains(export, "mqtt-subscription") {
			s.t.Fatalf("a session is among the definitions: %s", export)
		}
		_, metrics := s.node.Probe("/metrics")
		if !strings.Contains(metrics, "\nwarren_mqtt_retained_messages ") {
			s.t.Fatal("the metrics count no retained messages")
		}

		s.api(http.MethodDelete, "/mqtt/retained/VHOST?filter=r/%2B", "")
		s.api(http.MethodDelete, "/mqtt/sessions/VHOST/a%2Fb", "")
		c.expectClose(mqtt.AdministrativeAction)
		s.connect("a/b", lasting).subscribe("#", 0).expect("PUBLISH s retain three").expectNoMore()
	}},
}

func (s site) port() string {
	_, port, _ := net.SplitHostPort(s.cluster.addresses[s.node])
	return port
}
