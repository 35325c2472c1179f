package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// StreamWriter writes values too large to build in memory. It keeps the first
// error for Flush.
type StreamWriter struct{ w *bufio.Writer }

// NewStreamWriter writes to w.
func NewStreamWriter(w io.Writer) StreamWriter {
	return StreamWriter{bufio.NewWriterSize(w, 64<<10)}
}

// Uint writes a varint.
func (s StreamWriter) Uint(n uint64) {
	_, _ = s.w.Write(binary.AppendUvarint(s.w.AvailableBuffer(), n))
}

// Bytes writes b behind its length.
func (s StreamWriter) Bytes(b []byte) {
	s.Uint(uint64(len(b)))
	_, _ = s.w.Write(b)
}

// Record writes what Marshal makes of record.
func (s StreamWriter) Record(record any) { s.Bytes(Marshal(record)) }

// Flush writes out what is buffered and reports any error so far.
func (s StreamWriter) Flush() error { return s.w.Flush() }

// StreamReader reads what a StreamWriter wrote. After the first fault every
// read gives zero.
type StreamReader struct {
	r   *bufio.Reader
	err error
}

// NewStreamReader reads from r.
func NewStreamReader(r io.Reader) *StreamReader {
	return &StreamReader{r: bufio.NewReaderSize(r, 64<<10)}
}

// Err is the first fault.
func (s *StreamReader) Err() error { return s.err }

// Fail records a fault, unless err is nil or there was an earlier one.
func (s *StreamReader) Fail(err error) {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if s.err == nil {
		s.err = err
	}
}

// Uint reads a varint.
func (s *StreamReader) Uint() uint64 {
	if s.err != nil {
		return 0
	}
	n, err := binary.ReadUvarint(s.r)
	if err != nil {
		s.Fail(err)
		return 0
	}
	return n
}

// Each reads a count and calls read that often, or until a fault.
func (s *StreamReader) Each(read func()) {
	for n := s.Uint(); n > 0 && s.err == nil; n-- {
		read()
	}
}

// Bytes reads into new memory, in steps, so that a false length cannot claim
// more of it than the stream holds.
func (s *StreamReader) Bytes() []byte {
	var b []byte
	for left := s.Uint(); left > 0; {
		step := int(min(left, 1<<20))
		b = slices.Grow(b, step)[:len(b)+step]
		if _, err := io.ReadFull(s.r, b[len(b)-step:]); err != nil {
			s.Fail(err)
			return nil
		}
		left -= uint64(step)
	}
	return b
}

// Record reads what StreamWriter.Record wrote.
func (s *StreamReader) Record(record any) {
	if data := s.Bytes(); s.err == nil {
		s.Fail(Unmarshal(data, record))
	}
}

// End checks that nothing is left. A source that verifies a checksum at its
// end gets the chance to.
func (s *StreamReader) End() error {
	if s.err != nil {
		return s.err
	}
	switch _, err := s.r.ReadByte(); {
	case err == nil:
		return ErrMalformed
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}
