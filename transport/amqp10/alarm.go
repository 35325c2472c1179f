package amqp10

import (
	"bytes"
	"slices"

	proto "github.com/warren-broker/warren/internal/amqp10"
)

const (
	// heldOverheadBytes is about what a held message takes beside its payload.
	heldOverheadBytes = 96

	// windowClosingBytes of held messages end the renewal of the window of each session that sends more.
	windowClosingBytes = 128 << 10
)

// held are the messages that wait for an alarm to clear. They get no outcome,
// so their links get no new credit, while all else on the connection goes on.
type held struct {
	messages     []heldMessage
	bytes        int
	transactions map[string]bool // whose discharge must not overtake them
	cleared      bool
}

type heldMessage struct {
	link *link
	arrival
	payload []byte
}

func (m *heldMessage) bytes() int { return len(m.payload) + heldOverheadBytes }

func (c *codec) mustHold(l *link) bool {
	return c.conn.Alarm() != nil && l.node == messageNode
}

// hasWorkOf tells whether a request to the coordinator would end a transaction that has messages here.
func (h *held) hasWorkOf(request proto.Value) bool {
	kind, fields := request.Type()
	return kind == proto.DischargeType && h.transactions[fields.At(0).Text()]
}

func (c *codec) hold(l *link, a arrival, payload []byte) error {
	m := heldMessage{l, a, bytes.Clone(payload)}
	if refusal := c.buffer(m.bytes()); refusal != nil {
		c.doom(a.transaction, refusal)
		return c.failLink(l, refusal)
	}
	if !c.conn.Blocked() {
		c.conn.Hold(emptyFrame) // so that the connection counts as blocked
	}
	h := &c.held
	h.messages = append(h.messages, m)
	h.bytes += m.bytes()
	if c.transactions[a.transaction] != nil {
		if h.transactions == nil {
			h.transactions = map[string]bool{}
		}
		h.transactions[a.transaction] = true
	}
	if h.bytes > windowClosingBytes {
		l.session.incoming.blocked = true
	}
	return nil
}

// Resume implements transport.Codec.
func (c *codec) Resume() { c.held.cleared = true }

func (c *codec) releaseHeld() error {
	if !c.held.cleared {
		return nil
	}
	messages := c.held.messages
	c.unbuffer(c.held.bytes)
	c.held = held{}
	for _, m := range messages {
		if m.link.closed {
			c.doom(m.transaction, errLinkEnded)
		} else if err := c.receive(m.link, m.arrival, m.payload); err != nil {
			return err
		}
	}
	for _, s := range c.sessions {
		s.incoming.blocked = false
		c.renewWindow(s)
	}
	return nil
}

// dropHeldOfClosed keeps a detach from being a way round the alarm.
func (c *codec) dropHeldOfClosed() (dropped int) {
	c.held.messages = slices.DeleteFunc(c.held.messages, func(m heldMessage) bool {
		if m.link.closed {
			dropped++
			c.held.bytes -= m.bytes()
			c.unbuffer(m.bytes())
			c.doom(m.transaction, errLinkEnded)
		}
		return m.link.closed
	})
	return dropped
}

// droppedInAlarm keeps a clean close from vouching for messages that were held.
func droppedInAlarm(messages int) *proto.Error {
	if messages == 0 {
		return nil
	}
	return proto.Errorf(proto.ResourceLimitExceeded, "%d messages were not published, because an alarm blocks publishers", messages)
}
