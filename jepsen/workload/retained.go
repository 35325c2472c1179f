package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

// retainedTopics are written at very different rates, so some values outlive many segments and faults.
var (
	retainedTopics = []string{"state/hot", "state/warm", "state/cool", "state/cold"}
	retainedOneIn  = []int{1, 10, 100, 1000}
)

// retainedSyncs are more commits, over two seconds, than a broker needs to send a new subscriber four values.
const retainedSyncs = 20

// retained has publishers that replace the topics' values, and new subscribers that read them.
func retained(e Env) (Plan, error) {
	write := e.mqttAtLeastOnce(publisher{perSecond: 4, adjust: func(op *history.Op, _ *amqp.Publishing) {
		for i, topic := range retainedTopics {
			if rand.N(retainedOneIn[i]) == 0 {
				op.Key, op.Targets = topic, []string{topic}
			}
		}
	}}, true)
	read := func(context.Context) error { return e.withSocket(lab.MQTT, readRetained) }
	return Plan{
		Setup:    func(*amqp.Channel) error { return e.withSocket(lab.MQTT, writeEveryTopic) },
		Clients:  []func(context.Context){write, write, e.every(stintPause, read)},
		Finish:   read,
		Checkers: check.Retained,
		Counted:  history.Deliver, MinPerSecond: 0.3,
	}, nil
}

func writeEveryTopic(s *socket) error {
	c, err := connectMQTT(s, mqtt.Connect{CleanStart: true})
	if err != nil {
		return err
	}
	for _, topic := range retainedTopics {
		p := publisher{key: topic, targets: []string{topic}}
		err = errors.Join(err, p.burst(c.journal, c.senderAtQoS1(p, true), 1))
	}
	return err
}

// readRetained records the first message of each topic, which is a live one if that has just replaced the value.
func readRetained(s *socket) error {
	c, err := connectMQTT(s, mqtt.Connect{CleanStart: true})
	if err != nil {
		return err
	}
	op, seen := c.begin(history.Deliver, ""), map[string]bool{}
	handle := func(p *mqttclient.Packet) error {
		if p.Type != mqtt.PUBLISH {
			return unwantedPacket(p)
		}
		op.Queue = string(p.Publish.Topic)
		if !seen[op.Queue] {
			seen[op.Queue] = true
			identify(&op, deliveryOf(p))
			_ = c.finish(nil, op)
		}
		return nil
	}
	err = c.subscribe("state/+", 0, handle)
	for syncs := 0; err == nil && len(seen) < len(retainedTopics); syncs++ {
		if syncs == retainedSyncs {
			recordAbsent(c.journal, seen)
			return errors.New("a topic has no value")
		}
		time.Sleep(time.Duration(syncs) * 10 * time.Millisecond)
		err = c.sync(handle)
	}
	return err
}

func recordAbsent(j *journal, seen map[string]bool) {
	for _, topic := range retainedTopics {
		if !seen[topic] {
			_ = j.finish(nil, j.begin(history.Absent, topic))
		}
	}
}
