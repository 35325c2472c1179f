package links

import (
	"errors"

	"github.com/warren-broker/warren/internal/wire"
)

const checkpointVersion = 1

// PlacesSince is the machine version from which a checkpoint has a StreamPlace.
const PlacesSince = 2

// ErrLaterCheckpoint means that this build cannot take a link over.
var ErrLaterCheckpoint = errors.New("a later version of Warren has run this link")

// Checkpoint is what the node that runs a link leaves in the log for the next.
// Its field names are part of the stored form.
type Checkpoint struct {
	Version int

	// The buffer is the queue that the link has made at its source, if any.
	Link                Link // the settings that it was last used with
	Buffer, BufferVHost string
	ClusterID           string // of the cluster that named it
	UpstreamCluster     string // the name of the one that holds it
	Letter              string // of the relay that has all the bindings

	// A shovel is done at this count of forwarded messages, under these settings.
	Goal         uint64
	GoalSettings string

	Stream        StreamPlace `cbor:",omitzero"`
	StreamsRemade int         `cbor:",omitzero"` // how often a migration's stream has started again at offset 0
}

// StreamPlace is how far a shovel has come in a stream.
type StreamPlace struct {
	VHost, Queue string // empty until the shovel has a place
	Start        string // the x-stream-offset that it began with, in canonical form
	Next         uint64 // the first offset that has not been forwarded

	// The message before Next is read again, to tell the stream from a new one of the same name.
	HasPrevious      bool
	PreviousChecksum uint32
}

// ParseCheckpoint reads what Encode wrote. Nothing gives the zero value.
func ParseCheckpoint(stored []byte) (c Checkpoint, err error) {
	if len(stored) > 0 && (wire.Unmarshal(stored, &c) != nil || c.Version != checkpointVersion) {
		return Checkpoint{}, ErrLaterCheckpoint
	}
	return c, nil
}

// Encode writes what every node of a cluster at that machine version can read.
func (c Checkpoint) Encode(machineVersion uint32) []byte {
	c.Version = checkpointVersion
	if machineVersion < PlacesSince {
		c.Stream = StreamPlace{}
	}
	return wire.Marshal(c)
}

// SharesSource tells whether two links have buffers in one vhost of one cluster, by whatever addresses.
func (c Checkpoint) SharesSource(other Checkpoint) bool {
	if c.Buffer == "" || other.Buffer == "" || c.BufferVHost != other.BufferVHost {
		return false
	}
	return c.UpstreamCluster == other.UpstreamCluster || SharesURI(c.Link.SourceURIs(), other.Link.SourceURIs())
}

// HasBufferToClear tells whether something is left to do once the link is removed.
func (c Checkpoint) HasBufferToClear() bool {
	f := c.Link.Federation
	return c.Buffer != "" && (f == nil || f.CleanupMode != "never")
}
