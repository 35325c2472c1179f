package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// maxLinks bounds the federation links and shovels of one vhost.
const maxLinks = 10_000

// link is all that is stored of a federation link or a shovel.
type link struct {
	Key        string
	Owner      command.ConnectionRef // counts only while that connection works
	Claim      uint64
	Status     command.LinkStatus
	Checkpoint []byte `cbor:"Memo"`
	Seen       marks

	Discard uint64 `cbor:",omitempty" since:"2"`
	Placed  uint64 `cbor:",omitempty" since:"2"`
}

func (l *link) image() link {
	image := *l
	image.Seen.Spans = slices.Clone(l.Seen.Spans)
	return image
}

func (m *Machine) owner(l *link) *connection {
	if conn := m.connection(l.Owner); conn != nil && !conn.Failed {
		return conn
	}
	return nil
}

func (m *Machine) applyToLink(ch *channel, c command.Command) (reply command.Reply, err *amqp.Error) {
	switch c := c.(type) {
	case command.ClaimLink:
		reply.Claim, err = m.claimLink(ch.connection, c.Key)
	case command.ReportLink:
		var l *link
		l, err = ch.connection.ownLink(c.Key)
		if err == nil {
			l.report(c)
		}
	case command.ForgetLink:
		_, err = ch.connection.ownLink(c.Key)
		if err == nil {
			ch.connection.vhost.links.remove(c.Key)
		}
	case command.ForwardLink:
		ch.Forwarding = forwarding{ForwardLink: c}
		_, err = m.forwardedLink(ch)
	case command.NumberNext:
		ch.Forwarding.Next = command.Mark(c)
	}
	return reply, err
}

func (l *link) report(c command.ReportLink) {
	l.Status = c.Status
	if len(c.Checkpoint) > 0 {
		l.Checkpoint = c.Checkpoint
	}
}

func (m *Machine) claimLink(conn *connection, key string) (uint64, *amqp.Error) {
	links := &conn.vhost.links
	l := links.get(key)
	if l == nil {
		if links.len() >= maxLinks {
			return 0, tooMany("links in a vhost", maxLinks)
		}
		l = &link{Key: key}
		links.put(key, l)
	}
	owner := m.owner(l)
	if owner != nil && owner != conn {
		return 0, notLinkOwner()
	}
	if owner == nil {
		l.Status.State, l.Status.Rate = "", 0 // it was the former owner's
	}
	l.Owner, l.Claim = conn.ref(), m.newID()
	return l.Claim, nil
}

func (m *Machine) discardBuffer(c command.DiscardBuffer) (existed bool, err *amqp.Error) {
	v, err := m.findVHost(c.VHost)
	if err != nil {
		return false, err
	}
	l := v.links.get(c.Key)
	if l != nil {
		l.Discard = c.Messages
	}
	return l != nil, nil
}

func notLinkOwner() *amqp.Error {
	return amqp.ChannelError(amqp.ResourceLocked, "the link has another owner")
}

func (conn *connection) ownLink(key string) (*link, *amqp.Error) {
	if l := conn.vhost.links.get(key); l != nil && l.Owner == conn.ref() {
		return l, nil
	}
	return nil, notLinkOwner()
}

func (w view) linkInfo(l *link) command.LinkInfo {
	info := command.LinkInfo{Key: l.Key, Status: l.Status, Checkpoint: l.Checkpoint, Highest: l.Seen.highest(), Discard: l.Discard, Placed: l.Placed}
	if owner := w.m.owner(l); owner != nil {
		info.Owner, info.NodeName = l.Owner, owner.epoch.NodeName
	}
	return info
}

func (w view) Link(vhost, key string) (command.LinkInfo, bool) {
	return describeIf(w.vhost(vhost).links.get(key), w.linkInfo)
}

func (w view) Links(vhost string) []command.LinkInfo {
	return listOf(&w.vhost(vhost).links, w.linkInfo)
}

func (w view) BindingRevision(vhost, exchange string) uint64 {
	if x := w.vhost(vhost).exchanges.get(exchange); x != nil {
		return x.bindingRevision
	}
	return 0
}

func (view) Matching(text string, names []string) []string {
	p, err := compilePattern(text)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return err != nil || !p.matches(name) })
}
