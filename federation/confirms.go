package federation

import (
	"bytes"
	"cmp"
	"sync"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// confirms puts another broker's answers in the order of the publishes.
//
// RabbitMQ answers out of order, and an ack with "multiple" covers only the
// publishes that have no answer yet: it does not undo an earlier nack.
type confirms struct {
	answers *mailbox[error]

	mu      sync.Mutex
	passed  uint64 // publishes whose answers have been passed on
	pending []pendingPublish
}

type pendingPublish struct {
	*command.Envelope
	answered bool
	failure  error
}

// expect must come before the publishes are sent.
func (c *confirms) expect(batch []*message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range batch {
		c.pending = append(c.pending, pendingPublish{Envelope: &m.Envelope})
	}
}

// settle takes an ack, for which failure is nil, or a nack.
func (c *confirms) settle(tag uint64, multiple bool, failure error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if tag <= c.passed || tag-c.passed > uint64(len(c.pending)) {
		return
	}
	covered := c.pending[:tag-c.passed]
	if !multiple {
		covered = covered[len(covered)-1:]
	}
	for i := range covered {
		if p := &covered[i]; !p.answered {
			p.answered, p.failure = true, cmp.Or(p.failure, failure)
		}
	}
	for len(c.pending) > 0 && c.pending[0].answered {
		c.answers.put(c.pending[0].failure)
		c.pending[0] = pendingPublish{}
		c.pending = c.pending[1:]
		c.passed++
	}
}

// returned takes a basic.return, which comes before the publish's ack and has
// no tag. Publishes that are the same in every byte can stand for each other.
// If the broker has changed the properties, each that may be meant counts as
// returned: that can repeat a message, where a wrong guess would lose one.
func (c *confirms) returned(e *command.Envelope) {
	c.mu.Lock()
	defer c.mu.Unlock()
	failure := amqp.ChannelError(amqp.NoRoute, "a message to exchange '%s' with the key '%s' reached no queue", e.Exchange, e.RoutingKey)
	var alike []*pendingPublish
	for i := range c.pending {
		p := &c.pending[i]
		if p.answered || p.failure != nil || !bytes.Equal(p.Body, e.Body) || !bytes.Equal(p.RoutingKey, e.RoutingKey) || !bytes.Equal(p.Exchange, e.Exchange) {
			continue
		}
		if bytes.Equal(p.Properties, e.Properties) {
			p.failure = failure
			return
		}
		alike = append(alike, p)
	}
	for _, p := range alike {
		p.failure = failure
	}
}
