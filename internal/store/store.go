// Package store keeps the Raft log, message bodies and snapshots on disk.
//
// A body stays in the segment that the log wrote it to. Snapshots say which bytes are still
// live, and compaction deletes or repacks the files around them. docs/internals/storage.md has the formats.
//
// It may import hashicorp/raft for its interfaces, and of Warren's only its own waitlock.
package store

import (
	"cmp"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/internal/store/waitlock"
)

const (
	defaultSegmentBytes = 16 << 20
	defaultCacheBytes   = 4 << 20
	defaultStallTimeout = 10 * time.Second

	// Positions in a segment are 32 bits wide.
	maxSegmentBytes = 1 << 30
	maxBatchBytes   = 2 << 30
)

// The versions of the formats on disk and of the snapshot stream.
const (
	FileVersion   = formatVersion
	StreamVersion = streamVersion
)

var (
	// ErrDamaged means that synced data is missing or fails its checksum.
	ErrDamaged = errors.New("stored data is damaged")
	// ErrReclaimed means that an extent's bytes are no longer kept.
	ErrReclaimed = errors.New("the bytes are no longer stored")
	// ErrBadStream means that a snapshot stream is cut short, damaged or something else altogether.
	ErrBadStream = errors.New("bad snapshot stream")
	// ErrStaleSnapshot means that a snapshot was dropped because the store has a newer one.
	ErrStaleSnapshot = errors.New("a newer snapshot exists")
	// ErrClosed is returned after Close.
	ErrClosed = errors.New("the store is closed")
)

// Extent names bytes of raft.Log.Data of the entry at Index. It is the same on every replica.
type Extent struct {
	Index          uint64
	Offset, Length uint32
}

func (e Extent) end() uint64 { return uint64(e.Offset) + uint64(e.Length) }

func (e Extent) contains(inner Extent) bool {
	return e.Index == inner.Index && e.Offset <= inner.Offset && inner.end() <= e.end()
}

// Options configures Open. The zero value of each field selects its default.
type Options struct {
	FS           FS
	SegmentBytes int64
	CacheBytes   int64
	// StallTimeout is how long one write or sync may take before it counts as failed.
	StallTimeout time.Duration
	// OnFailure is called once, for a failed or hung write or for damage found by a read. The
	// store refuses writes from then on. It must not wait for a call into the store.
	OnFailure func(error)
	// ObserveSync is told how long each append's sync took.
	ObserveSync func(time.Duration)
	Logger      *slog.Logger

	manualCompaction bool // keeps the order of disk operations repeatable in tests
}

// Usage is the store's size in bytes.
type Usage struct {
	DiskBytes          int64 // all files, including those that only a pin keeps
	LogBytes           int64 // the log from its first entry
	BytesSinceSnapshot int64 // the log after the newest snapshot
	SnapshotBytes      int64 // the newest snapshot's file
	LiveBytes          int64 // what the newest snapshot refers to
}

// Store is a raft.LogStore that also serves message bodies and snapshots.
type Store struct {
	dir     string
	options Options
	cache   tailCache
	open    openFiles

	nextFileID atomic.Uint64
	hold       atomic.Uint64
	rewrites   atomic.Uint64 // counts suffix cuts and installs, after which an index may mean other bytes

	pending atomic.Pointer[pendingSync] // stays set if the sync fails
	failure atomic.Pointer[error]
	hung    chan struct{} // closed when the watchdog gives up on the disk
	onHung  sync.Once

	// The locks are taken in this order: compactMu, writeMu, mu.

	compactMu waitlock.Mutex
	swept     sweepMark

	// writeMu serialises appends and changes of layout. Readers never take it.
	writeMu waitlock.Mutex
	active  *segmentWriter // nil until the next append
	sealing *segmentWriter // sealed, but not yet in the manifest
	trimTo  uint64         // the end of the last prefix deletion, whatever the hold kept of it

	// mu is never held across I/O. Changing layout or epoch needs writeMu too, so either lock
	// is enough to read them.
	mu        sync.RWMutex
	layout    layout
	epoch     uint64 // counts changes of layout
	usage     Usage
	discarded uint64 // the end of a log that an install dropped; see placeholder
	retention retention

	spareTimer *time.Timer
	wake       chan struct{}
	closing    chan struct{}
	compactor  sync.WaitGroup
	closeOnce  func() error
}

func newStore(dir string, o Options) *Store {
	if o.FS == nil {
		o.FS = SystemFS{}
	}
	o.SegmentBytes = min(cmp.Or(o.SegmentBytes, defaultSegmentBytes), maxSegmentBytes)
	o.CacheBytes = cmp.Or(o.CacheBytes, defaultCacheBytes)
	o.StallTimeout = cmp.Or(o.StallTimeout, defaultStallTimeout)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	s := &Store{
		dir:        dir,
		options:    o,
		spareTimer: time.NewTimer(spareLifetime),
		hung:       make(chan struct{}),
		wake:       make(chan struct{}, 1),
		closing:    make(chan struct{}),
	}
	s.cache.limitBytes = o.CacheBytes
	s.retention.pins = map[uint64]int{}
	s.closeOnce = sync.OnceValue(s.close)
	return s
}

// Close seals the log and stops background work. It does not wait for a hung disk.
func (s *Store) Close() error { return s.closeOnce() }

func (s *Store) close() error {
	close(s.closing)
	done := make(chan error, 1)
	go func() { done <- s.shutDown() }()
	select {
	case err := <-done:
		return err
	case <-s.hung:
		return s.writable()
	}
}

func (s *Store) shutDown() error {
	s.compactor.Wait()
	s.compactMu.Lock()
	defer s.compactMu.Unlock()
	s.writeMu.Lock()
	defer s.writeMu.Unlock()

	var err error
	if s.writable() == nil && !s.layout.isEmpty() {
		err = s.sealActive()
		if err == nil {
			err = s.commit(s.layout.clone())
		}
		if err == nil {
			err = s.deleteSpares()
		}
	}
	s.failure.CompareAndSwap(nil, &ErrClosed)
	s.closeSegments()
	s.open.close()
	return err
}

// Usage reports the store's size without touching the disk.
func (s *Store) Usage() Usage {
	s.mu.RLock()
	defer s.mu.RUnlock()
	usage := s.usage
	usage.DiskBytes += s.retention.bytes
	return usage
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }
