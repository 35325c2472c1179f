package store

import (
	"errors"
	"io"
)

const (
	writeBufferBytes = 256 << 10
	// An append's sync can have to wait for other files' dirty pages, so keep those few.
	maxUnsyncedBytes = 2 << 20
)

// fileWriter writes a pack or a snapshot. The file counts only once a manifest lists it.
type fileWriter struct {
	store  *Store
	file   *file
	handle File
	sums   blockSums // of what has left the buffer
	synced int64
	buffer []byte
	reused bool
}

func (s *Store) createFile(kind fileKind) (*fileWriter, error) {
	w := &fileWriter{store: s, file: newFile(s.nextFileID.Add(1), kind)}
	err := s.write(w.file.name, func() (err error) {
		w.handle, w.reused, err = s.createOrReuse(w.file)
		return err
	})
	if err != nil {
		return nil, err
	}
	w.buffer = append(make([]byte, 0, writeBufferBytes), w.file.header()...)
	return w, nil
}

func (w *fileWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), cap(w.buffer)-len(w.buffer))
		w.buffer, rest = append(w.buffer, rest[:n]...), rest[n:]
		if err := w.flushIfFull(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// copyFrom appends exactly n bytes of r.
func (w *fileWriter) copyFrom(r io.Reader, n int) error {
	for n > 0 {
		used := len(w.buffer)
		w.buffer = w.buffer[:min(used+n, cap(w.buffer))]
		if _, err := io.ReadFull(r, w.buffer[used:]); err != nil {
			return err
		}
		n -= len(w.buffer) - used
		if err := w.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

func (w *fileWriter) flushIfFull() error {
	if len(w.buffer) < cap(w.buffer) {
		return nil
	}
	return w.flush()
}

func (w *fileWriter) flush() error {
	buffer, offset := w.buffer, w.sums.size
	w.sums.add(buffer)
	w.buffer = buffer[:0]
	return w.store.write(w.file.name, func() error {
		if err := w.handle.WriteAt([][]byte{buffer}, offset); err != nil {
			return err
		}
		if w.sums.size-w.synced < maxUnsyncedBytes {
			return nil
		}
		w.synced = w.sums.size
		return w.handle.Sync()
	})
}

// finish seals and closes the file.
func (w *fileWriter) finish(index []byte) error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.store.write(w.file.name, func() error {
		err := w.file.finish(w.handle, w.sums, index)
		if err == nil && w.reused {
			err = w.cutOldEnd()
		}
		return errors.Join(err, w.handle.Close())
	})
}

// cutOldEnd drops what is left of the longer file that a sealed one was written over.
func (w *fileWriter) cutOldEnd() error {
	if err := w.handle.Truncate(w.file.sealedBytes()); err != nil {
		return err
	}
	return w.handle.Sync()
}

// abandon removes a file that finish was not called for, or failed on.
func (w *fileWriter) abandon() {
	_ = w.handle.Close()
	w.store.discard(w.file)
}

// discard removes a file that no manifest lists. If that fails, the next Open does it.
func (s *Store) discard(f *file) {
	_ = s.remove(f.name)
}

// writePack stores ranges, starting at the cursor, with their bytes read from bodies. It stops
// after the entry at index last, or after the entry that takes the pack to limitBytes.
func (s *Store) writePack(ranges *rangeCursor, bodies io.Reader, last uint64, limitBytes int64) (span, error) {
	w, err := s.createFile(packFile)
	if err != nil {
		return span{}, err
	}
	pack := span{file: w.file, first: ranges.current.Index}
	var held rangeSet
	for ; err == nil && ranges.valid() && ranges.current.Index <= last; ranges.advance() {
		e := ranges.current
		if held.bytes >= limitBytes && e.Index != pack.last {
			break
		}
		held.add(e)
		pack.last = e.Index
		err = w.copyFrom(bodies, int(e.Length))
	}
	if err == nil {
		err = w.finish(held.encoded)
	}
	if err != nil {
		w.abandon()
		return span{}, err
	}
	pack.end = w.file.seal.indexAt
	return pack, nil
}
