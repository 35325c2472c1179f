// Package bench loads an AMQP or MQTT broker with persistent, confirmed and acked
// messages, measures rates and latencies, and accounts for every message.
//
// It may import internal/amqp, internal/amqp10, internal/mqtt and their clients.
package bench

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp/amqpclient"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
)

const (
	maxClients    = 20_000
	maxQueues     = 1_000_000
	maxBindings   = 1_000_000
	maxSizeBytes  = 512 << 20
	maxWindow     = 1_000_000
	maxRate       = 1_000_000_000
	maxFanoutSets = 1_000_000 // publishers times queues
)

// The choices for Config.
var (
	ExchangeTypes = []string{"default", "direct", "fanout", "topic", "headers"}
	QueueTypes    = []string{"quorum", "classic"}
)

// Config describes a run.
type Config struct {
	Targets    []amqpclient.Target // connections take them in turn
	MQTT       []mqttclient.Target // in place of Targets; a queue is then a topic
	AMQP10     bool                // publishers and consumers speak AMQP 1.0 to the Targets; the set-up is in 0-9-1
	AMQP091Go  bool                // publishers and consumers go through that library
	SpareFirst bool                // the first target gets no publisher or consumer
	PIDs       []int               // of brokers on this machine, whose use of it is measured

	Publishers, Consumers int // a connection each
	Declarers             int // connections that share out the declaring of queues
	Queues                int
	Bindings              int // 0: one for each queue
	ExchangeType          string
	QueueType             string

	SizeBytes     int
	Rate          int  // messages a second over all publishers; 0: no limit
	ConfirmWindow int  // of each publisher
	Prefetch      int  // of each subscription; 0: no limit
	MultiAck      bool // one ack for all that a read brings, in place of one for each message

	// Publishing ends at whichever comes first. Zero is no limit.
	Duration time.Duration
	Messages int64

	FillThenDrain bool
	Rest          time.Duration // between declaring and connecting the clients

	// Patience is how long the broker may make no progress.
	Patience time.Duration

	Progress func(Progress) // called each second, if set
}

// Check names the first setting that is out of range.
func (c *Config) Check() error {
	for _, s := range []struct {
		name             string
		value, low, high int
	}{
		{"publishers", c.Publishers, 1, maxClients},
		{"consumers", c.Consumers, 1, maxClients},
		{"declarers", c.Declarers, 1, maxClients},
		{"queues", c.Queues, 1, maxQueues},
		{"bindings", c.Bindings, 0, maxBindings},
		{"size", c.SizeBytes, stampBytes, maxSizeBytes},
		{"rate", c.Rate, 0, maxRate},
		{"confirm-window", c.ConfirmWindow, 1, maxWindow},
		{"prefetch", c.Prefetch, 0, math.MaxUint16},
	} {
		if s.value < s.low || s.value > s.high {
			return fmt.Errorf("--%s must be from %d to %d, not %d", s.name, s.low, s.high, s.value)
		}
	}
	switch {
	case len(c.Targets)+len(c.MQTT) == 0:
		return errors.New("a broker's URL is needed")
	case c.SpareFirst && len(c.Targets)+len(c.MQTT) == 1:
		return errors.New("--spare-first needs two URLs or more")
	case c.AMQP10 && c.MQTT != nil:
		return errors.New("--amqp10 needs amqp:// or amqps:// URLs")
	case c.AMQP091Go && (c.AMQP10 || c.MQTT != nil):
		return errors.New("--amqp091-go speaks AMQP 0-9-1, so it goes with neither --amqp10 nor MQTT")
	case c.AMQP091Go && c.MultiAck:
		return errors.New("--amqp091-go acks each message by itself, so it takes no --multi-ack")
	case c.Rest < 0:
		return errors.New("--rest must not be negative")
	case c.ExchangeType == "default" && c.Bindings != 0:
		return errors.New("the default exchange takes no --bindings")
	case !slices.Contains(ExchangeTypes, c.ExchangeType):
		return fmt.Errorf("--exchange-type must be one of %s, not %q", strings.Join(ExchangeTypes, ", "), c.ExchangeType)
	case !slices.Contains(QueueTypes, c.QueueType):
		return fmt.Errorf("--queue-type must be one of %s, not %q", strings.Join(QueueTypes, ", "), c.QueueType)
	case c.Bindings != 0 && c.Bindings < c.Queues:
		return fmt.Errorf("--bindings must be at least --queues (%d), so that each queue is bound", c.Queues)
	case c.copies()*c.Publishers > maxFanoutSets:
		return fmt.Errorf("with a fanout exchange, --publishers times --queues must be at most %d", maxFanoutSets)
	case c.Duration < 0 || c.Messages < 0 || c.Duration == 0 && c.Messages == 0:
		return errors.New("--duration or --messages must be above zero")
	case c.Patience <= 0:
		return errors.New("--timeout must be above zero")
	}
	if err := c.checkMQTT(); err != nil {
		return err
	}
	_, err := readUsage(c.PIDs)
	return err
}

// clientTarget is where the publishers, and after them the consumers, connect.
func clientTarget[T any](c *Config, targets []T, turn int) T {
	if c.SpareFirst {
		return targets[1+turn%(len(targets)-1)]
	}
	return targets[turn%len(targets)]
}

// copies is how many queues each message reaches.
func (c *Config) copies() int {
	if c.ExchangeType == "fanout" {
		return c.Queues
	}
	return 1
}

func (c *Config) bindings() int { return max(c.Bindings, c.Queues) }

// bindingOf is the binding that a message is aimed at. Binding b leads to queue b modulo Queues.
func (c *Config) bindingOf(publisher int, sequence uint64) int {
	return int((uint64(publisher) + sequence) % uint64(c.bindings()))
}
