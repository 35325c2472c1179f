package queue

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

const (
	blockKeys = 1024

	// evictionsPerKey bounds the clean-up that one new key pays for.
	evictionsPerKey = 16
)

// Key stands for a header's value of any length. The zero Key is none.
type Key [16]byte

// KeyOf gives equal keys for equivalent values, and none for a missing or void one.
func KeyOf(value amqp.Value) Key {
	if value.Kind == 0 || value.Kind == amqp.KindVoid {
		return Key{}
	}
	text, isText := value.Bytes()
	if !isText {
		var scratch [32]byte
		text = value.AppendCanonical(scratch[:0])
	}
	sum := sha256.Sum256(text)
	if !isText {
		return Key(sum[len(Key{}):]) // the other half, so that no text can pass for it
	}
	return Key(sum[:])
}

// WindowLimits bound a Window. Size is 0 where deduplication is off.
type WindowLimits struct {
	Size int64
	TTL  command.Millis // 0 for none
}

// Window remembers the latest keys, each from when it was first seen.
type Window struct {
	blocks [][]seenKey // oldest first; none is empty, and only the last is appended to
	length int
	latest *keyTable // nil until the first key
}

type seenKey struct {
	key Key
	at  command.Millis
}

func (l WindowLimits) outlived(at, now command.Millis) bool { return l.TTL != 0 && now > at+l.TTL }

// Len is the number of keys held, some of which may be past their time.
func (w *Window) Len() int { return w.length }

// Has tells whether a key is in the window now.
func (w *Window) Has(key Key, limits WindowLimits, now command.Millis) bool {
	if w.latest == nil {
		return false
	}
	at, found := w.latest.find(key)
	return found && !limits.outlived(at, now)
}

// Add records a key that the window does not have, and forgets some old ones.
func (w *Window) Add(key Key, limits WindowLimits, now command.Millis) {
	w.push(seenKey{key, now})
	for range evictionsPerKey {
		oldest := w.blocks[0][0]
		if int64(w.length) <= limits.Size && !limits.outlived(oldest.at, now) {
			return
		}
		w.latest.remove(oldest)
		w.length--
		w.blocks[0] = w.blocks[0][1:]
		if len(w.blocks[0]) == 0 {
			w.blocks[0], w.blocks = nil, w.blocks[1:]
		}
	}
}

func (w *Window) push(s seenKey) {
	if w.latest == nil {
		w.latest = new(keyTable)
	}
	last := len(w.blocks) - 1
	if last < 0 || len(w.blocks[last]) == cap(w.blocks[last]) {
		w.blocks, last = append(w.blocks, make([]seenKey, 0, min(w.length+4, blockKeys))), last+1
	}
	w.blocks[last] = append(w.blocks[last], s)
	w.latest.put(s)
	w.length++
}

// Freeze returns a copy that another goroutine may encode.
func (w *Window) Freeze() Window { return Window{blocks: slices.Clone(w.blocks), length: w.length} }

// Encode writes the keys, oldest first.
func (w *Window) Encode(out wire.StreamWriter) {
	out.Uint(uint64((w.length + blockKeys - 1) / blockKeys))
	var b []byte
	var previous command.Millis
	written := 0
	for _, block := range w.blocks {
		for i := range block {
			b = binary.AppendUvarint(wire.AppendBytes(b, block[i].key[:]), uint64(block[i].at-previous))
			previous = block[i].at
			written++
			if written%blockKeys == 0 || written == w.length {
				out.Bytes(b)
				b = b[:0]
			}
		}
	}
}

// Decode fills an empty window with what Encode wrote.
func (w *Window) Decode(in *wire.StreamReader) {
	var s seenKey
	in.Each(func() {
		r := wire.NewReader(in.Bytes())
		for r.Len() > 0 {
			copy(s.key[:], r.Bytes())
			s.at += command.Millis(r.Uint())
			w.push(s)
		}
		in.Fail(r.Err())
	})
}
