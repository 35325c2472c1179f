// Package bench loads an AMQP 0-9-1 broker with persistent, confirmed and acked
// messages, measures rates and latencies, and accounts for every message.
//
// It may import internal/amqp and internal/amqpclient.
package bench

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqpclient"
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
	ExchangeTypes = []string{"direct", "fanout", "topic", "headers"}
	QueueTypes    = []string{"quorum", "classic"}
)

// Config describes a run.
type Config struct {
	Targets []amqpclient.Target // clients take them in turn

	Publishers, Consumers int // a connection each
	Queues                int
	Bindings              int // 0: one for each queue
	ExchangeType          string
	QueueType             string

	SizeBytes     int
	Rate          int // messages a second over all publishers; 0: no limit
	ConfirmWindow int // of each publisher
	Prefetch      int // of each subscription; 0: no limit

	// Publishing ends at whichever comes first. Zero is no limit.
	Duration time.Duration
	Messages int64

	FillThenDrain bool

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
	case len(c.Targets) == 0:
		return errors.New("a broker's URL is needed")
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
	return nil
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
