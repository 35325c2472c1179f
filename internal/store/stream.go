package store

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const (
	streamMagic       = "WRNS"
	streamVersion     = 1
	streamHeaderBytes = 30
	frameBytes        = 64 << 10
	frameSumBytes     = 4
)

// streamSections has the sizes of a snapshot stream's three parts. The header and each part are
// cut into frames, and each frame ends with the checksum of all frames so far.
type streamSections struct{ stateBytes, liveSetBytes, bodyBytes int64 }

func (s streamSections) sizes() []int64 {
	return []int64{streamHeaderBytes, s.stateBytes, s.liveSetBytes, s.bodyBytes}
}

func (s streamSections) streamBytes() int64 {
	var total int64
	for _, size := range s.sizes() {
		total += size + frameSumBytes*((size+frameBytes-1)/frameBytes)
	}
	return total
}

// encodeStream frames source, which holds the three parts one after another.
func encodeStream(sections streamSections, source io.Reader) io.Reader {
	left := sections.sizes()
	header := le.AppendUint16([]byte(streamMagic), streamVersion)
	for _, size := range left[1:] {
		header = le.AppendUint64(header, uint64(size))
	}
	source = io.MultiReader(bytes.NewReader(header), source)
	buffer := make([]byte, frameBytes+frameSumBytes)
	var sum uint32
	return &chunkReader{next: func() ([]byte, error) {
		for len(left) > 0 && left[0] == 0 {
			left = left[1:]
		}
		if len(left) == 0 {
			return nil, io.EOF
		}
		frame := buffer[:min(left[0], frameBytes)]
		if _, err := io.ReadFull(source, frame); err != nil {
			return nil, fmt.Errorf("read the snapshot: %w", err)
		}
		left[0] -= int64(len(frame))
		sum = crc32.Update(sum, castagnoli, frame)
		return le.AppendUint32(frame, sum), nil
	}}
}

type streamDecoder struct {
	streamSections
	source io.Reader
	buffer []byte
	sum    uint32
	offset int64
}

func newStreamDecoder(r io.Reader) (*streamDecoder, error) {
	d := &streamDecoder{source: r, buffer: make([]byte, frameBytes+frameSumBytes)}
	_, err := d.frame(streamHeaderBytes)
	header := d.buffer
	if err != nil && !errors.Is(err, ErrBadStream) {
		return nil, err
	}
	if !bytes.HasPrefix(header, []byte(streamMagic)) {
		return nil, fmt.Errorf("%w: it does not start like a Warren snapshot", ErrBadStream)
	}
	if err != nil {
		return nil, err
	}
	if version := le.Uint16(header[4:]); version != streamVersion {
		return nil, fmt.Errorf("%w: it has format %d, and this build reads only format %d", ErrBadStream, version, streamVersion)
	}
	d.streamSections = streamSections{
		stateBytes: int64(le.Uint64(header[6:])), liveSetBytes: int64(le.Uint64(header[14:])), bodyBytes: int64(le.Uint64(header[22:])),
	}
	if min(d.stateBytes, d.liveSetBytes, d.bodyBytes) < 0 {
		return nil, fmt.Errorf("%w: its header is malformed", ErrBadStream)
	}
	return d, nil
}

func (d *streamDecoder) frame(size int64) ([]byte, error) {
	n, err := io.ReadFull(d.source, d.buffer[:size+frameSumBytes])
	d.offset += int64(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%w: it is cut short at byte %d", ErrBadStream, d.offset)
	}
	if err != nil {
		return nil, err
	}
	d.sum = crc32.Update(d.sum, castagnoli, d.buffer[:size])
	if d.sum != le.Uint32(d.buffer[size:]) {
		return nil, fmt.Errorf("%w: the frame before byte %d fails its checksum", ErrBadStream, d.offset)
	}
	return d.buffer[:size], nil
}

// section reads the next part, and yields only bytes that have passed their checksum.
func (d *streamDecoder) section(size int64) io.Reader {
	return &chunkReader{next: func() ([]byte, error) {
		if size == 0 {
			return nil, io.EOF
		}
		n := min(size, frameBytes)
		size -= n
		return d.frame(n)
	}}
}

func (d *streamDecoder) liveSet() (*rangeSet, error) {
	encoded, err := io.ReadAll(d.section(d.liveSetBytes))
	if err != nil {
		return nil, err
	}
	live, err := parseRangeSet(encoded)
	if err != nil || live.bytes != d.bodyBytes {
		return nil, fmt.Errorf("%w: its live set does not describe its bodies", ErrBadStream)
	}
	return live, nil
}

func (d *streamDecoder) end() error {
	n, err := io.ReadFull(d.source, d.buffer[:1])
	if n > 0 {
		return fmt.Errorf("%w: it goes on after its end at byte %d", ErrBadStream, d.offset)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// ReadSnapshotState returns the machine's state from a snapshot stream. The reader yields only
// verified bytes, and ends before the bodies.
func ReadSnapshotState(r io.Reader) (io.Reader, error) {
	d, err := newStreamDecoder(r)
	if err != nil {
		return nil, err
	}
	return d.section(d.stateBytes), nil
}

// VerifySnapshot reads a whole snapshot stream, and returns ErrBadStream if it is cut or damaged.
func VerifySnapshot(r io.Reader) error {
	d, err := newStreamDecoder(r)
	if err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, d.section(d.stateBytes)); err != nil {
		return err
	}
	if _, err := d.liveSet(); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, d.section(d.bodyBytes)); err != nil {
		return err
	}
	return d.end()
}
