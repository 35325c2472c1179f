package bench

import (
	"encoding/binary"
	"time"
)

const (
	stampBytes   = 16
	sequenceBits = 48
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
