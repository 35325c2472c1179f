package store

import (
	"encoding/binary"
	"hash/crc32"
)

// blockBytes is the unit of checksumming, and so the least that a cold read fetches.
const blockBytes = 4096

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

func checksum(p []byte) uint32 { return crc32.Checksum(p, castagnoli) }

// blockSums has a checksum for each block of a growing file. A copy stays valid for the bytes
// that it covered, however the original grows.
type blockSums struct {
	size    int64
	full    []uint32
	partial uint32 // of the bytes after the last full block
}

func (b *blockSums) add(p []byte) {
	for len(p) > 0 {
		n := min(len(p), blockBytes-int(b.size%blockBytes))
		b.partial = crc32.Update(b.partial, castagnoli, p[:n])
		b.size += int64(n)
		p = p[n:]
		if b.size%blockBytes == 0 {
			b.full = append(b.full, b.partial)
			b.partial = 0
		}
	}
}

// digest condenses the sums of every block from the one that holds offset. A batch is checked
// with it, which saves a second pass over the payload.
func (b *blockSums) digest(seed uint64, offset int64) uint64 {
	mix := func(h uint64, sum uint32) uint64 {
		h = (h ^ uint64(sum)) * 0x9e3779b97f4a7c15
		return h ^ h>>32
	}
	for _, sum := range b.full[offset/blockBytes:] {
		seed = mix(seed, sum)
	}
	return mix(seed, b.partial)
}

// mismatch checks whole blocks read at offset, and returns where the first bad one starts.
func (b *blockSums) mismatch(p []byte, offset int64) (int64, bool) {
	for ; len(p) > 0; offset += blockBytes {
		want := b.partial
		if block := offset / blockBytes; block < int64(len(b.full)) {
			want = b.full[block]
		}
		n := min(len(p), blockBytes)
		if checksum(p[:n]) != want {
			return offset, true
		}
		p = p[n:]
	}
	return 0, false
}

func sumTableBytes(size int64) int64 { return 4 * (size/blockBytes + 1) }

func (b *blockSums) table() []byte {
	table := make([]byte, 0, sumTableBytes(b.size))
	for _, sum := range b.full {
		table = le.AppendUint32(table, sum)
	}
	return le.AppendUint32(table, b.partial)
}

func parseSumTable(table []byte, size int64) blockSums {
	b := blockSums{size: size, full: make([]uint32, size/blockBytes), partial: le.Uint32(table[len(table)-4:])}
	for i := range b.full {
		b.full[i] = le.Uint32(table[4*i:])
	}
	return b
}
