package workload

import (
	"context"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

func mqttQoS1(e Env) (Plan, error) {
	return e.mqttTopic("at-least-once", 1, func(p publisher) func(context.Context) { return e.mqttAtLeastOnce(p, false) }), nil
}

func mqttQoS2(e Env) (Plan, error) { return e.mqttTopic("exactly-once", 2, e.mqttExactlyOnce), nil }

// mqttTopic has two publishers, and a subscriber whose session follows it from node to node.
func (e Env) mqttTopic(topic string, qos uint8, client func(publisher) func(context.Context)) Plan {
	reader := e.newSubscriber(topic, qos)
	send := publisher{key: topic, targets: []string{reader.queue()}, perSecond: 8}
	return Plan{
		Setup:    reader.setUp,
		Clients:  []func(context.Context){client(send), client(send), e.clientOf(lab.MQTT, reader.run)},
		Finish:   reader.drain,
		Checkers: check.Messages(check.Order),
		Counted:  history.Publish, MinPerSecond: 1,
	}
}
