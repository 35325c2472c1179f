package bench

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"slices"
	"time"
)

const (
	stampBytes   = 16
	sequenceBits = 48
	noiseBytes   = 16 << 20
)

// stamp starts each body.
type stamp struct {
	publisher int
	sequence  uint64        // from 0
	sent      time.Duration // since the run was made
}

func (s stamp) put(body []byte) {
	binary.BigEndian.PutUint64(body, uint64(s.publisher)<<sequenceBits|s.sequence)
	binary.BigEndian.PutUint64(body[8:], uint64(s.sent))
}

func readStamp(body []byte) stamp {
	id := binary.BigEndian.Uint64(body)
	return stamp{int(id >> sequenceBits), id & (1<<sequenceBits - 1), time.Duration(binary.BigEndian.Uint64(body[8:]))}
}

// bodies cuts each body from its own place in random bytes, so that nothing on
// the way can compress them, and a consumer knows what each must hold.
type bodies struct {
	noise     []byte
	sizeBytes int
}

func newBodies(sizeBytes int) bodies {
	b := bodies{make([]byte, noiseBytes+sizeBytes), sizeBytes}
	// One long read cannot be preempted, and a collection would stop the whole process until it ended.
	for part := range slices.Chunk(b.noise, 64<<10) {
		rand.Read(part)
	}
	return b
}

func (b bodies) unstamped(s stamp) []byte {
	stride := uint64(b.sizeBytes | 1) // odd, so that every place comes up
	return b.noise[(s.sequence+uint64(s.publisher)*1_000_003)*stride%noiseBytes:][:b.sizeBytes]
}

// check gives the stamp of a body that is as it was sent.
func (b bodies) check(body []byte) (s stamp, intact bool) {
	if len(body) != b.sizeBytes {
		return s, false
	}
	s = readStamp(body)
	return s, bytes.Equal(body[stampBytes:], b.unstamped(s)[stampBytes:])
}
