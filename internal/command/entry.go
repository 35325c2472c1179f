package command

import (
	"encoding/binary"
	"fmt"

	"github.com/warren-broker/warren/internal/wire"
)

// An entry of the log is a Header and then sections, each with the commands of
// one connection:
//
//	section: connection uvarint, length uvarint, commands
//	command: op byte (the top bit is no-wait), channel uvarint, length uvarint, payload
const (
	// FormatVersion is the first byte of every entry.
	FormatVersion = 1

	// HeaderBytes is the size of an encoded Header.
	HeaderBytes = 33

	noWaitBit = 0x80
)

// Header starts an entry. The leader fills in the times with Stamp.
type Header struct {
	Now      Millis
	Wall     Millis
	Epoch    EpochID
	Sequence uint64 // counts an epoch's batches from 1
}

// AppendHeader starts an entry. One of epoch 0 with no sections is a tick.
func AppendHeader(dst []byte, epoch EpochID, sequence uint64) []byte {
	dst = append(dst, FormatVersion)
	dst = append(dst, make([]byte, 16)...)
	dst = binary.BigEndian.AppendUint64(dst, uint64(epoch))
	return binary.BigEndian.AppendUint64(dst, sequence)
}

// AppendSection adds one connection's commands to an entry.
func AppendSection(entry []byte, connection ConnectionID, commands []byte) []byte {
	return wire.AppendBytes(binary.AppendUvarint(entry, uint64(connection)), commands)
}

// ClusterEntry is an entry of epoch 0. It has no sequence number, so its
// commands are made to be harmless when repeated.
func ClusterEntry(commands ...Command) []byte {
	var buffer Buffer
	for _, c := range commands {
		buffer.Add(0, c)
	}
	return AppendSection(AppendHeader(nil, 0, 0), 0, buffer.Bytes())
}

// Stamp writes the leader's times into an entry.
func Stamp(entry []byte, now, wall Millis) {
	binary.BigEndian.PutUint64(entry[1:], uint64(now))
	binary.BigEndian.PutUint64(entry[9:], uint64(wall))
}

// ParseHeader reads the start of an entry.
func ParseHeader(entry []byte) (Header, error) {
	if len(entry) < HeaderBytes {
		return Header{}, fmt.Errorf("log entry of %d bytes: %w", len(entry), wire.ErrMalformed)
	}
	if entry[0] != FormatVersion {
		return Header{}, fmt.Errorf("log entry has format %d, but this build reads format %d", entry[0], FormatVersion)
	}
	return Header{
		Now:      Millis(binary.BigEndian.Uint64(entry[1:])),
		Wall:     Millis(binary.BigEndian.Uint64(entry[9:])),
		Epoch:    EpochID(binary.BigEndian.Uint64(entry[17:])),
		Sequence: binary.BigEndian.Uint64(entry[25:]),
	}, nil
}

// Scanner steps through the commands of an entry without copying them.
type Scanner struct {
	Connection ConnectionID
	Channel    ChannelID
	Op         Op
	NoWait     bool
	Payload    []byte
	Start      uint32 // the offset in the entry at which the command starts
	End        uint32 // the offset in the entry at which Payload ends

	size              int
	sections, section wire.Reader
}

// NewScanner starts behind the header, which ParseHeader must have accepted.
func NewScanner(entry []byte) Scanner {
	return Scanner{size: len(entry), sections: wire.NewReader(entry[HeaderBytes:])}
}

// ScanCommands steps through some of one connection's commands, which lie at an offset in their entry.
func ScanCommands(connection ConnectionID, commands []byte, offset uint32) Scanner {
	return Scanner{Connection: connection, size: int(offset) + len(commands), section: wire.NewReader(commands)}
}

// Next moves to the next command. Check Err when it returns false.
func (s *Scanner) Next() bool {
	for s.section.Len() == 0 {
		if s.sections.Len() == 0 || s.section.Err() != nil {
			return false
		}
		s.Connection = ConnectionID(s.sections.Uint())
		s.section = wire.NewReader(s.sections.Bytes())
	}
	s.Start = s.offset()
	op := s.section.Byte()
	s.Op, s.NoWait = Op(op&^noWaitBit), op&noWaitBit != 0
	s.Channel = ChannelID(s.section.Uint())
	s.Payload = s.section.Bytes()
	s.End = s.offset()
	return s.section.Err() == nil
}

func (s *Scanner) offset() uint32 { return uint32(s.size - s.sections.Len() - s.section.Len()) }

// Err reports an entry that ends inside a section or command.
func (s *Scanner) Err() error {
	if err := s.sections.Err(); err != nil {
		return err
	}
	return s.section.Err()
}
