package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/warren-broker/warren/cluster/internal/peer"
)

// A link runs from a node to its leader, which first says whether it leads. The
// node then sends reports, and entries, each behind an empty frame. The leader
// answers a report with its uptime, or with zero if it does not count it.
const (
	linkService peer.Service = "link"
	linkTimeout              = 5 * time.Second
)

// uplink is this node's way to the leader, for as long as ctx lasts.
type uplink struct {
	ctx    context.Context
	leader string
	local  *leadership // set if this node leads

	mu   sync.Mutex
	conn *peer.Conn
}

// send proposes an entry, which a local leader keeps. A failure shows as the end of ctx.
func (u *uplink) send(entry []byte) {
	if u.local != nil {
		_, _ = u.local.propose(entry)
		return
	}
	u.write(nil, entry)
}

func (u *uplink) write(frames ...[]byte) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, frame := range frames {
		u.conn.Write(frame)
	}
	if u.conn.Flush() != nil {
		u.conn.Close()
	}
}

// keepUplink keeps a link to whichever node leads.
func (n *Node) keepUplink() {
	var current, logged reign
	for n.changed.until(n.ctx, func() bool { current = n.reign(); return current.leader != "" }) == nil && n.ctx.Err() == nil {
		if current != logged {
			logged = current
			n.counts.elections.Add(1)
			leader, _ := n.server(current.leader)
			n.log.Info("new leader", "leader", string(leader.Address), "term", current.term)
		}
		ctx, cancel := context.WithCancel(n.ctx)
		var following sync.WaitGroup
		following.Go(func() { n.follow(ctx, current) })
		_ = n.changed.until(ctx, func() bool { return n.reign() != current })
		cancel()
		following.Wait()
	}
}

func (n *Node) follow(ctx context.Context, r reign) {
	for failing := time.Now(); ctx.Err() == nil; {
		var err error
		if r.leader == n.id {
			err = n.linkToSelf(ctx)
		} else {
			err = n.linkTo(ctx, r.leader)
		}
		if err == nil {
			failing = time.Now()
			continue
		}
		if r.leader != n.id && (errors.Is(err, peer.ErrGone) || errors.Is(err, errNotLeader)) {
			n.lostLeader.Store(&r)
			n.changed.notify()
		}
		pause(ctx, backoff(failing, reportInterval), nil)
	}
}

func (n *Node) linkToSelf(ctx context.Context) error {
	l := n.awaitLeadership(ctx)
	if l == nil {
		return errNotLeader
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	n.useUplink(&uplink{ctx: ctx, leader: n.id, local: l}, func(r report) {
		if l.hear(n.id, r) {
			n.touch(r.Uptime)
		}
	})
	return nil
}

// linkTo returns nil when a link that worked has ended.
func (n *Node) linkTo(ctx context.Context, leader string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := n.network.Dial(ctx, leader, linkService)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, c.Close)
	c.Allow(linkTimeout)
	var leads bool
	if err := c.ReadJSON(&leads); err != nil {
		return err
	}
	if !leads {
		return errNotLeader
	}
	n.lostLeader.Store(nil)

	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() {
		defer cancel()
		for uptime := time.Duration(0); c.ReadJSON(&uptime) == nil; c.Allow(linkTimeout) {
			if uptime != 0 {
				n.touch(uptime)
			}
		}
	})
	u := &uplink{ctx: ctx, leader: leader, conn: c}
	n.useUplink(u, func(r report) {
		frame, _ := json.Marshal(r) // plain fields always encode
		u.write(frame)
	})
	return nil
}

// useUplink offers the link to the rest of the node, and reports over it until it ends.
func (n *Node) useUplink(u *uplink, send func(report)) {
	send(n.report())
	n.uplink.Store(u)
	n.changed.notify()
	for pause(u.ctx, reportInterval, nil) {
		send(n.report())
	}
	n.uplink.Store(nil)
	n.changed.notify()
}

// awaitUplink returns nil if ctx ends first.
func (n *Node) awaitUplink(ctx context.Context) (u *uplink) {
	if n.changed.until(ctx, func() bool { u = n.uplink.Load(); return u != nil && u.ctx.Err() == nil }) != nil {
		return nil
	}
	return u
}

// serveLink is the leader's end of a link.
func (n *Node) serveLink(c *peer.Conn) {
	l := n.awaitLeadership(n.ctx)
	c.Allow(linkTimeout)
	if c.SendJSON(l != nil) != nil || l == nil {
		return
	}
	defer context.AfterFunc(l.ctx, c.Close)()
	l.contacts.change(c.Remote, func(known *contact) { known.links++ })
	defer l.contacts.news.ring()
	defer l.contacts.change(c.Remote, func(known *contact) { known.links, known.caughtUp = known.links-1, false })
	for {
		c.Allow(epochTimeout)
		frame, err := c.Read()
		switch {
		case err != nil:
		case len(frame) == 0:
			err = l.receiveEntry(c)
		default:
			err = l.receiveReport(c, frame)
		}
		if err != nil {
			return
		}
	}
}

func (l *leadership) receiveEntry(c *peer.Conn) error {
	entry, err := c.Read()
	if err != nil {
		return err
	}
	// After a refusal the term is ending, and the node sends again to the next leader.
	if _, err = l.propose(entry); errors.Is(err, errNotLeader) {
		return nil
	}
	return err
}

func (l *leadership) receiveReport(c *peer.Conn, frame []byte) error {
	var r report
	if err := json.Unmarshal(frame, &r); err != nil {
		return err
	}
	if !l.hear(c.Remote, r) {
		r.Uptime = 0
	}
	return c.SendJSON(r.Uptime)
}
