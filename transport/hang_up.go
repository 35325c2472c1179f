package transport

import (
	"context"
	"time"

	"github.com/warren-broker/warren/internal/session"
)

// FirstToHangUp marks a Codec whose clients, after their own goodbye, may wait for the server to hang up.
type FirstToHangUp interface{ HangsUpFirst() }

// HangUp is the AwaitGoodbye of a protocol whose clients do not answer a refusal.
// Once the last frames are written it closes our half of the socket, and reads
// on for a moment: closing with unread input would reset the socket, and could
// cost the client our reason.
func (c *Conn) HangUp() {
	c.Session.Await(context.Background(), func(state session.State) bool { return state.Broken })
	halves, ok := c.socket.(interface{ CloseWrite() error })
	if !ok || halves.CloseWrite() != nil {
		return
	}
	defer time.AfterFunc(briefGoodbyeWait, c.abort).Stop()
	c.drain()
}
