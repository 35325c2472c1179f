package store

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math"

	"github.com/hashicorp/raft"
)

var errCancelled = errors.New("the snapshot was cancelled")

// sink receives either a local snapshot, from WriteSnapshot, or a stream, through Write.
type sink struct {
	store    *Store
	snapshot snapshot
	writer   *fileWriter
	packs    []span

	pipe     *io.PipeWriter // feeds the goroutine that imports a stream; nil for a local snapshot
	imported chan error

	ended bool
	err   error // what Close returned
}

func (ss snapshotStore) Create(version raft.SnapshotVersion, index, term uint64,
	configuration raft.Configuration, configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	if version != 1 {
		return nil, fmt.Errorf("raft snapshot version %d is not supported", version)
	}
	w, err := ss.store.createFile(snapshotFile)
	if err != nil {
		return nil, err
	}
	return &sink{store: ss.store, writer: w, snapshot: snapshot{
		file: w.file, version: version, index: index, term: term,
		configuration: configuration.Clone(), configurationIndex: configurationIndex,
	}}, nil
}

// WriteSnapshot writes a local snapshot to a sink from Snapshots().Create, which the caller then
// closes. live yields every extent that the state refers to, in any order and with repeats.
func WriteSnapshot(to raft.SnapshotSink, state func(io.Writer) error, live iter.Seq[Extent]) error {
	k, ok := to.(*sink)
	if !ok || k.ended || k.pipe != nil || k.writer.file.sealed() {
		return errors.New("a snapshot needs an unused sink of the store's own")
	}
	if err := state(k.writer); err != nil {
		return err
	}
	return k.finishFile(fold(live))
}

func (k *sink) finishFile(live *rangeSet) error {
	if live.last.Index > k.snapshot.index {
		return fmt.Errorf("a snapshot at entry %d cannot refer to entry %d", k.snapshot.index, live.last.Index)
	}
	k.snapshot.liveBytes = live.bytes
	return k.writer.finish(live.encoded)
}

func (k *sink) ID() string { return snapshotID(k.snapshot.file) }

// Write takes the next bytes of a stream from SnapshotStore.Open.
func (k *sink) Write(p []byte) (int, error) {
	if k.pipe == nil {
		if k.ended || k.writer.file.sealed() {
			return 0, errors.New("the snapshot is already written")
		}
		var r *io.PipeReader
		r, k.pipe = io.Pipe()
		k.imported = make(chan error, 1)
		go func() {
			err := k.importStream(r)
			r.CloseWithError(err)
			k.imported <- err
		}()
	}
	return k.pipe.Write(p)
}

func (k *sink) importStream(r io.Reader) error {
	d, err := newStreamDecoder(r)
	if err != nil {
		return err
	}
	if _, err := io.Copy(k.writer, d.section(d.stateBytes)); err != nil {
		return err
	}
	live, err := d.liveSet()
	if err != nil {
		return err
	}
	if err := k.finishFile(live); err != nil {
		return err
	}
	bodies := d.section(d.bodyBytes)
	for ranges := live.seek(0, 0); ranges.valid(); {
		pack, err := k.store.writePack(&ranges, bodies, math.MaxUint64, k.store.options.SegmentBytes)
		if err != nil {
			return err
		}
		k.packs = append(k.packs, pack)
	}
	return d.end()
}

// Close makes the snapshot durable and current, or leaves nothing of it behind.
func (k *sink) Close() error {
	k.end(nil)
	return k.err
}

func (k *sink) Cancel() error {
	k.end(errCancelled)
	return nil
}

func (k *sink) end(err error) {
	if k.ended {
		return
	}
	k.ended = true
	if k.pipe != nil {
		k.pipe.CloseWithError(err)
		if importErr := <-k.imported; err == nil {
			err = importErr
		}
	}
	if err == nil {
		err = k.commit()
	}
	k.err = err
	if err == nil || k.snapshot.file.born != 0 {
		return
	}
	// A failed store removes nothing, which matters if its manifest may list these files.
	k.writer.abandon()
	for _, pack := range k.packs {
		k.store.discard(pack.file)
	}
}

func (k *sink) commit() error {
	switch {
	case !k.writer.file.sealed():
		return fmt.Errorf("%w: nothing complete was written", ErrBadStream)
	case k.pipe != nil:
		return k.store.commitInstall(k.snapshot, k.packs)
	default:
		return k.store.commitSnapshot(k.snapshot)
	}
}
