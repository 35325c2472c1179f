package store

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

const (
	batchHeaderBytes   = 4
	entryHeaderBytes   = 25
	batchTrailerBytes  = 8
	markerBytes        = 16
	entryPositionBytes = 8

	// A sync that allocates blocks must write the file system's own records too. A run of small
	// batches avoids that by landing on zeros written ahead of it. Under heavier traffic it does
	// not pay to write twice.
	smallBatchBytes = 8 << 10
	smallBatchRun   = 16
	zeroAheadBytes  = 256 << 10
)

var zeros [zeroAheadBytes]byte

// entryPosition is where an entry's header starts in its segment, and the length of its data.
type entryPosition struct{ at, dataBytes uint32 }

func (p entryPosition) dataAt() int64 { return int64(p.at) + entryHeaderBytes }

func encodeEntryPositions(entries []entryPosition) []byte {
	p := make([]byte, 0, entryPositionBytes*len(entries))
	for _, entry := range entries {
		p = le.AppendUint32(le.AppendUint32(p, entry.at), entry.dataBytes)
	}
	return p
}

func parseEntryPositions(p []byte) []entryPosition {
	entries := make([]entryPosition, len(p)/entryPositionBytes)
	for i := range entries {
		entries[i] = entryPosition{at: le.Uint32(p), dataBytes: le.Uint32(p[4:])}
		p = p[entryPositionBytes:]
	}
	return entries
}

func appendEntryHeader(p []byte, log *raft.Log) []byte {
	var appendedAt int64
	if !log.AppendedAt.IsZero() {
		appendedAt = log.AppendedAt.UnixNano()
	}
	p = le.AppendUint64(le.AppendUint64(p, log.Term), uint64(appendedAt))
	p = le.AppendUint32(le.AppendUint32(p, uint32(len(log.Data))), uint32(len(log.Extensions)))
	return append(p, byte(log.Type))
}

func parseEntryHeader(p []byte) (log raft.Log, dataBytes, extensionBytes int64) {
	log = raft.Log{Term: le.Uint64(p), Type: raft.LogType(p[24])}
	if appendedAt := int64(le.Uint64(p[8:])); appendedAt != 0 {
		log.AppendedAt = time.Unix(0, appendedAt)
	}
	return log, int64(le.Uint32(p[16:])), int64(le.Uint32(p[20:]))
}

// appendMarker encodes the proof that everything before offset was synced. The salt is known
// to no client, so a message's body cannot pass for a marker.
func appendMarker(p []byte, salt uint64, offset int64) []byte {
	return le.AppendUint64(le.AppendUint64(p, salt), uint64(offset))
}

func entriesBytes(logs []*raft.Log) int64 {
	var total int64
	for _, log := range logs {
		total += entryHeaderBytes + int64(len(log.Data)) + int64(len(log.Extensions))
	}
	return total
}

// segmentWriter appends to the one segment that is not sealed.
type segmentWriter struct {
	contents
	file     *file
	salt     uint64
	capacity int64
	unproven []byte // the end of a segment found at start, from its last marker on

	reused       bool // the file has its blocks already
	zeroedTo     int64
	smallBatches int // in a row

	framing []byte // reused between appends, as is buffers
	buffers [][]byte
}

// createSegment makes a file of a fixed size, so that its truncation can be told from a torn tail.
func (s *Store) createSegment(capacity int64) (*segmentWriter, error) {
	w := &segmentWriter{file: newFile(s.nextFileID.Add(1), segmentFile), salt: rand.Uint64(), capacity: capacity}
	header := w.file.header()
	w.sums.add(header)
	err := s.write(w.file.name, func() (err error) {
		w.handle, w.reused, err = s.createOrReuse(w.file)
		if err != nil {
			return err
		}
		err = w.handle.WriteAt([][]byte{header, zeros[:min(blockBytes, capacity)-fileHeaderBytes]}, 0)
		if err == nil {
			err = w.handle.Truncate(capacity)
		}
		if err == nil {
			err = w.handle.Sync()
		}
		if err != nil {
			_ = w.handle.Close()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	w.publish()
	return w, nil
}

func (w *segmentWriter) publish() {
	view := w.contents
	w.file.contents.Store(&view)
}

// append writes one batch. It must be synced before the next.
func (w *segmentWriter) append(logs []*raft.Log, entriesBytes int64) error {
	start := w.sums.size
	w.framing = slices.Grow(w.framing[:0], batchHeaderBytes+len(logs)*entryHeaderBytes+batchTrailerBytes+markerBytes)
	w.buffers = w.buffers[:0]
	defer func() { clear(w.buffers) }()

	w.addFraming(le.AppendUint32(w.framing, uint32(entriesBytes)))
	for _, log := range logs {
		w.entries = append(w.entries, entryPosition{at: uint32(w.sums.size), dataBytes: uint32(len(log.Data))})
		w.addFraming(appendEntryHeader(w.framing, log))
		w.add(log.Data)
		w.add(log.Extensions)
	}
	w.addFraming(le.AppendUint64(w.framing, w.sums.digest(w.salt, start)))
	if padding := w.padding(entriesBytes); len(padding) > 0 {
		w.buffers = append(w.buffers, padding)
	}
	return w.handle.WriteAt(w.buffers, start)
}

// padding returns the zeros to write after a batch.
func (w *segmentWriter) padding(entriesBytes int64) []byte {
	end := w.sums.size
	w.smallBatches++
	if entriesBytes > smallBatchBytes {
		w.smallBatches = 0
	}
	switch next := end + markerBytes + batchHeaderBytes; {
	case next <= w.zeroedTo:
		return nil
	case w.reused:
		// The kernel would have to read a block that is written only in part.
		w.zeroedTo = (next + blockBytes - 1) / blockBytes * blockBytes
	case w.smallBatches >= smallBatchRun:
		w.zeroedTo = end + zeroAheadBytes
	default:
		return nil
	}
	w.zeroedTo = min(w.zeroedTo, w.capacity)
	return zeros[:w.zeroedTo-end]
}

// sync makes the last batch durable, and writes the marker that proves it.
func (w *segmentWriter) sync() error {
	if err := w.handle.Sync(); err != nil {
		return err
	}
	end := w.sums.size
	w.buffers = w.buffers[:0]
	w.addFraming(appendMarker(w.framing, w.salt, end))
	return w.handle.WriteAt(w.buffers, end)
}

func (w *segmentWriter) add(p []byte) {
	if len(p) > 0 {
		w.sums.add(p)
		w.buffers = append(w.buffers, p)
	}
}

// addFraming takes w.framing with more bytes appended, and adds those.
func (w *segmentWriter) addFraming(grown []byte) {
	w.add(grown[len(w.framing):])
	w.framing = grown
}

// sealActive finishes the active segment, if any. Until the caller has committed a layout, a
// crash leaves the footer looking like a torn tail. The caller holds writeMu.
func (s *Store) sealActive() error {
	w := s.active
	if w == nil {
		return nil
	}
	err := s.write(w.file.name, func() error {
		return w.file.finish(w.handle, w.sums, encodeEntryPositions(w.entries))
	})
	if err != nil {
		return err
	}
	s.active, s.sealing = nil, w
	return nil
}

// finishSealing gives back a segment's unused room, once a manifest says that it is sealed.
func (s *Store) finishSealing() error {
	w := s.sealing
	if w == nil {
		return nil
	}
	s.sealing = nil
	defer s.open.add(w.file, w.memoryBytes())
	return s.write(w.file.name, func() error { return w.handle.Truncate(w.file.sealedBytes()) })
}

// closeSegments closes the files that are open for writing.
func (s *Store) closeSegments() {
	for _, w := range []*segmentWriter{s.active, s.sealing} {
		if w != nil {
			w.file.unload()
		}
	}
}
