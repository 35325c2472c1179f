package transport

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

// MaxFrameMax is the largest frame-max that a server offers.
const MaxFrameMax = 128 << 10

// Config sets up a Server. A limit that is left at zero takes its default.
type Config struct {
	Broker  command.Broker
	Auth    Authenticator
	Logger  *slog.Logger
	Version string // Warren's own, as a plain x.y.z

	// CheckToken renews the logins for which Auth has taken a token.
	CheckToken func(ctx context.Context, token string) (auth.Identity, error)

	MaxMessageBytes int64         // 16 MiB
	FrameMax        uint32        // 128 KiB, which is the most; at least amqp.MinFrameMax
	ChannelMax      uint16        // 2047
	Heartbeat       time.Duration // 60 s; a negative one proposes no heartbeats
	MaxConnections  int           // 65,536
	LoginTimeout    time.Duration // 10 s for the whole handshake, TLS included

	// BufferedBytes is the memory for what all clients have sent and the log has not taken: 64 MiB.
	// Past it, connections are read in small parts, and take turns with large frames.
	BufferedBytes int64

	Bounds Bounds // DefaultBounds
}

func (c Config) withDefaults() Config {
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Version = cmp.Or(c.Version, "0.0.0")
	c.MaxMessageBytes = min(cmp.Or(c.MaxMessageBytes, 16<<20), math.MaxInt32)
	c.FrameMax = min(max(cmp.Or(c.FrameMax, MaxFrameMax), amqp.MinFrameMax), MaxFrameMax)
	c.ChannelMax = cmp.Or(c.ChannelMax, 2047)
	c.Heartbeat = min(max(cmp.Or(c.Heartbeat, time.Minute), 0), math.MaxUint16*time.Second)
	c.MaxConnections = cmp.Or(c.MaxConnections, 1<<16)
	c.LoginTimeout = cmp.Or(c.LoginTimeout, 10*time.Second)
	c.BufferedBytes = cmp.Or(c.BufferedBytes, 64<<20)
	return c
}

// Bounds are the limits that are not settings. All but the first two are for each connection.
type Bounds struct {
	// SpareSockets may be logging in beyond MaxConnections. More are closed unanswered.
	SpareSockets int

	// Past AllUnfinishedBytes of unfinished messages, a connection may have only as much as the largest message.
	AllUnfinishedBytes int64

	// HeldBytes of frames that wait for an alarm to clear pause the reader.
	HeldBytes int

	session.Limits
}

const minSpareSockets, maxSpareSockets = 64, 1024

// ConnectionsWithin is the largest MaxConnections with which a server holds at most so many sockets.
func ConnectionsWithin(sockets int) int {
	return max(sockets-maxSpareSockets, min(sockets/2, sockets-minSpareSockets))
}

// DefaultBounds are the bounds that suit the settings.
func (c Config) DefaultBounds() Bounds {
	c = c.withDefaults()
	return Bounds{
		SpareSockets:       min(max(c.MaxConnections, minSpareSockets), maxSpareSockets),
		AllUnfinishedBytes: 4 << 30,
		HeldBytes:          1 << 20,
		Limits:             session.LimitsFor(c.MaxMessageBytes),
	}
}
