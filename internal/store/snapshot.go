package store

import (
	"fmt"
	"io"
	"strings"

	"github.com/hashicorp/raft"
)

// Snapshots returns the store's raft.SnapshotStore, which keeps the newest snapshot only.
func (s *Store) Snapshots() raft.SnapshotStore { return snapshotStore{s} }

type snapshotStore struct{ store *Store }

func snapshotID(f *file) string { return strings.TrimSuffix(f.name, ".snap") }

func (snap snapshot) sections() streamSections {
	return streamSections{
		stateBytes:   snap.file.seal.indexAt - fileHeaderBytes,
		liveSetBytes: snap.file.seal.sumsAt - snap.file.seal.indexAt,
		bodyBytes:    snap.liveBytes,
	}
}

func (snap snapshot) meta() *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version:            snap.version,
		ID:                 snapshotID(snap.file),
		Index:              snap.index,
		Term:               snap.term,
		Configuration:      snap.configuration.Clone(),
		ConfigurationIndex: snap.configurationIndex,
		Size:               snap.sections().streamBytes(),
	}
}

func (ss snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	s := ss.store
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.layout.snapshot.file == nil {
		return nil, nil
	}
	return []*raft.SnapshotMeta{s.layout.snapshot.meta()}, nil
}

// Open streams a snapshot with its live bodies, reading nothing before it is asked for.
func (ss snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	s := ss.store
	s.mu.Lock()
	defer s.mu.Unlock()
	snap := s.layout.snapshot
	if snap.file == nil || snapshotID(snap.file) != id {
		return nil, nil, fmt.Errorf("open snapshot %q: %w", id, ErrStaleSnapshot)
	}
	f, reader := snap.file, s.NewReader()
	var bodies io.Reader
	lazyBodies := readerFunc(func(p []byte) (int, error) {
		if bodies == nil {
			live, err := s.readLiveSet(f)
			if err != nil {
				return 0, err
			}
			bodies = reader.bodies(live.seek(0, 0))
		}
		return bodies.Read(p)
	})
	source := io.MultiReader(s.fileSection(f, fileHeaderBytes, f.seal.sumsAt), lazyBodies)
	return snap.meta(), &snapshotStream{
		Reader: encodeStream(snap.sections(), source), store: s, file: f, release: s.pinLocked(),
	}, nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type snapshotStream struct {
	io.Reader
	store   *Store
	file    *file
	release func()
}

func (st *snapshotStream) Close() error {
	st.release()
	s := st.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.layout.snapshot.file == st.file {
		s.endRestore()
	}
	return nil
}

// readLiveSet reads the live set of a pinned snapshot.
func (s *Store) readLiveSet(f *file) (*rangeSet, error) {
	encoded, err := s.readKept(f, f.seal.indexAt, f.seal.sumsAt, new(verifiedBlocks))
	if err != nil {
		return nil, err
	}
	live, err := parseRangeSet(encoded)
	if err != nil {
		return nil, s.fail(s.damaged(f.name, "%v", err))
	}
	return live, nil
}

// commitSnapshot makes a local snapshot the newest one.
func (s *Store) commitSnapshot(snap snapshot) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if snap.index < s.layout.snapshot.index {
		return ErrStaleSnapshot
	}
	if snap.index > s.layout.last {
		return fmt.Errorf("a snapshot at entry %d is ahead of the log, which ends at %d", snap.index, s.layout.last)
	}
	next := s.layout.clone()
	next.snapshot = snap
	defer s.wakeCompactor()
	return s.commit(next)
}

// commitInstall replaces all that the store holds in one step. The old log goes in that same
// step, so that no crash can leave its uncommitted entries beside the imported bodies.
func (s *Store) commitInstall(snap snapshot, packs []span) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if snap.index < s.layout.snapshot.index {
		return ErrStaleSnapshot
	}
	if err := s.sealActive(); err != nil {
		return err
	}
	next := layout{spans: packs, snapshot: snap}
	next.restartAt(snap.index + 1)
	if err := s.writeManifest(&next); err != nil {
		return err
	}
	s.publish(next, func() {
		s.discarded = max(s.discarded, s.layout.last)
		if s.retention.restoreEpoch == 0 {
			s.retention.restoreEpoch = s.epoch
		}
		s.cache.dropFrom(0)
		s.rewrites.Add(1)
	})
	return s.recount()
}
