package transport

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/session"
)

// hangUpProbe is how often a blocked client that is no longer read gets a
// heartbeat. Its hang-up waits behind unread bytes, so only a write reveals it.
const hangUpProbe = time.Second

var errHungUp = errors.New("the client hung up while it was blocked")

// Read takes one frame, during a handshake or a goodbye. It calls parse until
// that returns no amqp.ErrNeedMore. The size is that of the frame, or with that
// error the least that is worth another call.
func (c *Conn) Read(parse func(data []byte) (size int, err error)) error {
	for {
		size, err := parse(c.in.unread)
		if err == nil {
			c.in.unread = c.in.unread[size:]
			return nil
		}
		if !errors.Is(err, amqp.ErrNeedMore) {
			return err
		}
		if err := c.readMore(size); err != nil {
			return err
		}
	}
}

func (c *Conn) readMore(need int) error {
	if c.closing {
		return c.in.fill(c.socket, need)
	}
	if err := c.Session.Err(); err != nil {
		return err
	}
	if err := c.in.fill(c.socket, need); err != nil {
		return cmp.Or(c.Session.Err(), err)
	}
	return nil
}

// run decodes frames until it returns the reason to close the connection.
func (c *Conn) run() error {
	for {
		need, err := c.decode()
		if err != nil {
			return err
		}
		if err := c.Session.Flush(); err != nil {
			return err
		}
		c.server.fold(&c.stats)
		if err := c.keepToBudget(); err != nil {
			return err
		}
		if err := c.awaitRoom(need); err != nil {
			return err
		}
		if c.alarm != nil && c.latestAlarm() == nil {
			continue
		}
		c.prepareInput(need)
		c.pulse.listen(true)
		err = c.in.fill(c.socket, need)
		c.pulse.listen(false)
		if err != nil {
			return err
		}
	}
}

func (c *Conn) decode() (need int, err error) {
	if err := c.noteAlarm(); err != nil {
		return 0, err
	}
	c.in.unread, need, err = c.codec.Decode(c.in.unread)
	return need, err
}

// awaitRoom pauses while the client leaves too much unread, or has sent too
// much during an alarm. Its heartbeats go unheard meanwhile, so a client that
// leaves too much unread counts as silent from the last write that it took.
func (c *Conn) awaitRoom(need int) error {
	heldFull := !c.mayHoldMore(need)
	hasRoom := func(state session.State) bool {
		c.pulse.listen(state.Behind)
		return state.Stopped || state.Broken || !state.Behind && (!heldFull || c.latestAlarm() == nil)
	}
	if !heldFull {
		c.Session.Await(context.Background(), hasRoom)
		return c.Session.Err()
	}
	for !c.awaitFor(hangUpProbe, hasRoom) && c.alive.Err() == nil {
		c.sendHeartbeat()
	}
	if c.Session.State().Broken {
		return errHungUp
	}
	return c.Session.Err()
}

func (c *Conn) awaitFor(limit time.Duration, ready func(session.State) bool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return c.Session.Await(ctx, ready)
}
