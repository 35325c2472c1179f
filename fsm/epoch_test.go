package fsm

import (
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestAnEmptyEpochThatEndsBehindABusyOneIsRestoredAlike(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	for conn := command.ConnectionID(2); conn < 20; conn++ {
		var b command.Buffer
		b.Add(0, command.OpenConnection{Peer: command.Peer{User: "guest", VHost: "/"}})
		c.commit(c.batch(c.epoch, conn, &b))
	}
	c.bounds.work.step = 1
	empty := c.openEpoch("a", c.epoch, command.DefaultLimits())
	c.openEpoch("a", empty, command.DefaultLimits())
	if len(c.ending) == 0 {
		t.Fatal("the first epoch has closed all its connections already")
	}
	c.restore(c.Snapshot()) // which compares the hashes
}
