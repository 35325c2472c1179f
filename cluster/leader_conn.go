package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/internal/beat"
	"github.com/warren-broker/warren/internal/command"
)

// Each node keeps a connection to its leader, which first says whether it leads. The
// node then sends reports, and entries, each behind an empty frame. The leader
// answers a report with its uptime, or with zero if it does not count it.
const (
	leaderService     peer.Service = "link"
	leaderConnTimeout              = 5 * time.Second
)

// leaderConn is this node's way to the leader, for as long as ctx lasts.
type leaderConn struct {
	ctx    context.Context
	leader string
	local  *leadership // set if this node leads

	mu   sync.Mutex
	conn *peer.Conn
}

// send proposes an entry, which a local leader keeps. A failure shows as the end of ctx.
func (u *leaderConn) send(entry []byte) {
	if u.local != nil {
		_, _ = u.local.propose(entry)
		return
	}
	u.writeEntries(entry)
}

func (u *leaderConn) writeEntries(entries ...[]byte) {
	frames := make([][]byte, 0, 2*len(entries))
	for _, entry := range entries {
		frames = append(frames, nil, entry)
	}
	u.write(frames...)
}

func (u *leaderConn) write(frames ...[]byte) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, frame := range frames {
		u.conn.Write(frame)
	}
	if u.conn.Flush() != nil {
		u.conn.Close()
	}
}

// keepLeaderConn keeps a connection to whichever node leads.
func (p *proposer) keepLeaderConn() {
	var current, logged leaderTerm
	known := func() bool {
		current = p.consensus.currentLeader()
		return current.leader != ""
	}
	for p.consensus.changed.until(p.ctx, known) == nil && p.ctx.Err() == nil {
		if current != logged {
			logged = current
			p.elections.Add(1)
			leader, _ := p.consensus.server(current.leader)
			p.log.Info("new leader", "leader", string(leader.Address), "term", current.term)
		}
		ctx, cancel := context.WithCancel(p.ctx)
		var following sync.WaitGroup
		following.Go(func() { p.follow(ctx, current) })
		_ = p.consensus.changed.until(ctx, func() bool { return p.consensus.currentLeader() != current })
		cancel()
		following.Wait()
	}
}

func (p *proposer) follow(ctx context.Context, r leaderTerm) {
	for failing := time.Now(); ctx.Err() == nil; {
		var err error
		if r.leader == p.id {
			err = p.connectToSelf(ctx)
		} else {
			err = p.connectTo(ctx, r.leader)
		}
		if err == nil {
			failing = time.Now()
			continue
		}
		if r.leader != p.id && (errors.Is(err, peer.ErrGone) || errors.Is(err, errNotLeader)) {
			p.consensus.lostLeader.Store(&r)
			p.consensus.changed.notify()
		}
		pause(ctx, backoff(failing, reportInterval), nil)
	}
}

func (p *proposer) connectToSelf(ctx context.Context) error {
	l := p.leader.awaitLeadership(ctx)
	if l == nil {
		return errNotLeader
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	p.useLeaderConn(&leaderConn{ctx: ctx, leader: p.id, local: l}, func(r report) {
		if l.hear(p.id, r) {
			p.noteCounted(r.Uptime)
		}
	})
	return nil
}

// connectTo returns nil when a connection that worked has ended.
func (p *proposer) connectTo(ctx context.Context, leader string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := p.network.Dial(ctx, leader, leaderService)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, c.Close)
	c.Allow(leaderConnTimeout)
	var leads bool
	if err := c.ReadJSON(&leads); err != nil {
		return err
	}
	if !leads {
		return errNotLeader
	}
	p.consensus.lostLeader.Store(nil)

	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() {
		defer cancel()
		for uptime := time.Duration(0); c.ReadJSON(&uptime) == nil; c.Allow(leaderConnTimeout) {
			if uptime != 0 {
				p.noteCounted(uptime)
			}
		}
	})
	u := &leaderConn{ctx: ctx, leader: leader, conn: c}
	p.useLeaderConn(u, func(r report) {
		frame, _ := json.Marshal(r) // plain fields always encode
		u.write(frame)
	})
	return nil
}

// useLeaderConn offers the connection to the rest of the node, and reports over it until it ends.
func (p *proposer) useLeaderConn(u *leaderConn, send func(report)) {
	send(p.report())
	p.leaderConn.Store(u)
	p.consensus.changed.notify()
	for beat.Wait(u.ctx, reportInterval) {
		send(p.report())
	}
	p.leaderConn.Store(nil)
	p.consensus.changed.notify()
}

// awaitLeaderConn returns nil if ctx ends first.
func (p *proposer) awaitLeaderConn(ctx context.Context) (u *leaderConn) {
	usable := func() bool {
		u = p.leaderConn.Load()
		return u != nil && u.ctx.Err() == nil
	}
	if p.consensus.changed.until(ctx, usable) != nil {
		return nil
	}
	return u
}

// serveMember is the leader's end of a connection.
func (d *leader) serveMember(c *peer.Conn) {
	l := d.awaitLeadership(d.ctx)
	c.Allow(leaderConnTimeout)
	if c.SendJSON(l != nil) != nil || l == nil {
		return
	}
	defer context.AfterFunc(l.ctx, c.Close)()
	l.contacts.change(c.Remote, func(known *contact) { known.connections++ })
	defer l.contacts.news.wake()
	defer l.contacts.change(c.Remote, func(known *contact) { known.connections, known.caughtUp = known.connections-1, false })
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
	if _, err := command.ParseHeader(entry); err != nil {
		return err
	}
	l.nextRound.addRemote(c.Remote, entry)
	return nil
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
