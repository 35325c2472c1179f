package queue

import (
	"encoding/binary"

	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/wire"
)

// KeySet holds the deduplication keys of some of a queue's messages, by their
// numbers. The zero value is empty.
type KeySet struct {
	byNumber *btree.BTreeG[numberedKey]
	keys     map[Key]struct{}
}

type numberedKey struct {
	number uint64
	key    Key
}

// Len is the number of keys.
func (s *KeySet) Len() int {
	if s.byNumber == nil {
		return 0
	}
	return s.byNumber.Len()
}

// Has tells whether one of the messages has a key.
func (s *KeySet) Has(key Key) bool {
	_, found := s.keys[key]
	return found
}

// Add takes a key that the set does not have.
func (s *KeySet) Add(number uint64, key Key) {
	if s.byNumber == nil {
		s.byNumber = btree.NewG(16, func(a, b numberedKey) bool { return a.number < b.number })
		s.keys = map[Key]struct{}{}
	}
	s.byNumber.ReplaceOrInsert(numberedKey{number, key})
	s.keys[key] = struct{}{}
}

// Take removes a message's key, if it has one here.
func (s *KeySet) Take(number uint64) (key Key, found bool) {
	if s.byNumber == nil {
		return key, false
	}
	taken, found := s.byNumber.Delete(numberedKey{number: number})
	delete(s.keys, taken.key)
	return taken.key, found
}

// MoveTo gives a message's key, if it has one here, to another set.
func (s *KeySet) MoveTo(other *KeySet, number uint64) {
	if key, found := s.Take(number); found {
		other.Add(number, key)
	}
}

// Freeze returns a copy that another goroutine may encode.
func (s *KeySet) Freeze() KeySet {
	if s.byNumber == nil {
		return KeySet{}
	}
	return KeySet{byNumber: s.byNumber.Clone()}
}

// Encode writes the keys in the order of their messages.
func (s *KeySet) Encode(w wire.StreamWriter) {
	w.Uint(uint64(s.Len()))
	if s.Len() == 0 {
		return
	}
	var b []byte
	s.byNumber.Ascend(func(entry numberedKey) bool {
		b = append(binary.AppendUvarint(b[:0], entry.number), entry.key[:]...)
		w.Bytes(b)
		return true
	})
}

// Decode fills an empty set with what Encode wrote.
func (s *KeySet) Decode(in *wire.StreamReader) {
	in.Each(func() {
		r := wire.NewReader(in.Bytes())
		number, key := r.Uint(), r.Rest()
		if len(key) != len(Key{}) {
			in.Fail(wire.ErrMalformed)
			return
		}
		s.Add(number, Key(key))
	})
}
