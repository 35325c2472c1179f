package transport

import (
	"cmp"
	"context"
	"crypto/x509"
	"log/slog"
	"math"
	"net/netip"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// maxFrameMax is the largest frame-max that a server offers. A frame of
// properties and a chunk of body must fit one Submit together.
const maxFrameMax = 128 << 10

// Authenticator checks logins, once it has caught up with the cluster. A
// refusal is an *amqp.Error with AccessRefused; any other error means that the
// login could not be checked.
type Authenticator interface {
	Password(ctx context.Context, user, password string, peer netip.Addr) error

	// Certificate names the user of a verified client certificate.
	Certificate(ctx context.Context, cert *x509.Certificate, peer netip.Addr) (user string, err error)
}

// Config sets up a Server. A limit that is left at zero takes its default.
type Config struct {
	Broker  command.Broker
	Auth    Authenticator
	Logger  *slog.Logger
	Version string // a plain x.y.z, which clients parse

	MaxMessageBytes int64         // 16 MiB
	FrameMax        uint32        // 128 KiB, which is the most; at least amqp.MinFrameMax
	ChannelMax      uint16        // 2047
	Heartbeat       time.Duration // 60 s; a negative one proposes no heartbeats
	MaxConnections  int           // 65,536
	LoginTimeout    time.Duration // 10 s for the whole handshake, TLS included
}

func (c Config) withDefaults() Config {
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Version = cmp.Or(c.Version, "0.0.0")
	c.MaxMessageBytes = min(cmp.Or(c.MaxMessageBytes, 16<<20), math.MaxInt32)
	c.FrameMax = min(max(cmp.Or(c.FrameMax, maxFrameMax), amqp.MinFrameMax), maxFrameMax)
	c.ChannelMax = cmp.Or(c.ChannelMax, 2047)
	c.Heartbeat = min(max(cmp.Or(c.Heartbeat, time.Minute), 0), math.MaxUint16*time.Second)
	c.MaxConnections = cmp.Or(c.MaxConnections, 1<<16)
	c.LoginTimeout = cmp.Or(c.LoginTimeout, 10*time.Second)
	return c
}

// bounds are the limits that are not settings. All but the first are for each connection.
type bounds struct {
	// spareSockets may be logging in beyond MaxConnections. More are closed unanswered.
	spareSockets int

	// pauseBytes of replies and returns that wait to be written pause the reader.
	pauseBytes int64

	// unreadBytes of them close the connection. Only the returns of commands
	// that were already submitted, such as a commit, can get this far.
	unreadBytes int64

	// heldBytes of frames that wait for an alarm to clear pause the reader.
	heldBytes int

	// Unfinished messages close the connection if they hold more than
	// assemblyBytes in memory, or have declared more than unfinishedBytes.
	assemblyBytes   int
	unfinishedBytes int64

	// pinTime is how long a message that is being written stays readable even
	// if its channel closes. After that, such a close may cost the connection.
	pinTime time.Duration
}

const minSpareSockets, maxSpareSockets = 64, 1024

// ConnectionsWithin is the largest MaxConnections with which a server holds at most so many sockets.
func ConnectionsWithin(sockets int) int {
	return max(sockets-maxSpareSockets, min(sockets/2, sockets-minSpareSockets))
}

func boundsFor(c Config) bounds {
	return bounds{
		spareSockets:    min(max(c.MaxConnections, minSpareSockets), maxSpareSockets),
		pauseBytes:      1 << 20,
		unreadBytes:     64<<20 + 2*c.MaxMessageBytes,
		heldBytes:       1 << 20,
		assemblyBytes:   16 << 20,
		unfinishedBytes: max(1<<30, 4*c.MaxMessageBytes),
		pinTime:         10 * time.Second,
	}
}
