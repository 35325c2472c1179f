package cluster

import (
	"context"
	"io"
	"net"
	"net/netip"

	"github.com/hashicorp/memberlist"

	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/internal/store"
)

// Host is what a node runs on. Each zero field selects the real thing: only a simulation sets them.
type Host struct {
	Disk    Disk
	Network Network

	// MachineVersion is the newest that the node offers. A lower one than the build's plays an older build.
	MachineVersion uint32
}

// Disk holds a data folder.
type Disk interface {
	store.FS
	// Lock keeps other processes out of a directory until it is closed.
	Lock(dir string) (io.Closer, error)
	// Find returns nil if there is a file or directory at the path.
	Find(path string) error
	RemoveAll(path string) error
	// CreatedAt is in Unix nanoseconds, or 0 if the file system keeps no such time.
	CreatedAt(path string) int64

	// OpenRecord opens or creates a file that holds one record.
	OpenRecord(path string) (RecordFile, error)
	// ReadRecord changes nothing. An error other than an fs.PathError means that the file is damaged.
	ReadRecord(path string) ([]byte, error)
}

// RecordFile holds one small record.
type RecordFile interface {
	io.Closer
	// Replace is durable when it returns. A crash leaves the old record or the new one.
	Replace(record []byte) error
}

// Network reaches the other nodes.
type Network interface {
	Listen(address netip.AddrPort) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
	// ListenForGossip may return nil, which selects memberlist's own sockets.
	ListenForGossip(address netip.AddrPort) memberlist.Transport
}

type systemNetwork struct{}

func (systemNetwork) Listen(address netip.AddrPort) (net.Listener, error) {
	return net.Listen("tcp", address.String())
}

func (systemNetwork) Dial(ctx context.Context, address string) (net.Conn, error) {
	return peer.DialTCP(ctx, address)
}

func (systemNetwork) ListenForGossip(netip.AddrPort) memberlist.Transport { return nil }
