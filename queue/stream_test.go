package queue

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

type pageLog [][]byte

func (l pageLog) Read(e command.Extent) ([]byte, error) { return l[e.Index], nil }

func TestStreamAgreesWithASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 0))
	var s Stream
	var log pageLog
	var model []Record
	var cursor Cursor
	var at command.Millis
	var offset uint64
	for step := range 8000 {
		switch roll := random.IntN(20); {
		case roll < 9:
			at += command.Millis(random.IntN(3))
			r := Record{Item: anyItem(random, uint64(len(model)+1)), At: at, Wall: at + 7, Filter: random.Uint64N(3) << 60}
			if step%1000 < 3 {
				r.Message.Overlay = command.Overlay(strings.Repeat("x", MaxStoredPageBytes))
			}
			s.Append(r, 8)
			model = append(model, r)
		case roll < 10 && s.Unstored() > 0:
			page := s.UnstoredPage(0)
			if len(page) > MaxStoredPageBytes {
				t.Fatalf("step %d: a page of %d bytes is offered to the log", step, len(page))
			}
			s.Store(page, command.Extent{Index: uint64(len(log)), Length: uint32(len(page))}, true)
			log = append(log, page)
		case roll < 10+step/2000*4 && s.Len() > 0:
			if err := s.DropOldest(log); err != nil || s.Len() > 0 && s.OldestAt() != model[s.First()].At {
				t.Fatalf("step %d: the oldest is from %d: %v", step, s.OldestAt(), err)
			}
		case step%50 == 0:
			s = reload(t, *s.Freeze())
		}
		if s.Len() == 0 {
			continue
		}
		offset++
		if offset < s.First() || offset >= s.Next() || random.IntN(20) == 0 {
			offset = s.First() + random.Uint64N(uint64(s.Len()))
		}
		if got, err := s.Record(offset, &cursor, log); err != nil || *got != model[offset] {
			t.Fatalf("step %d: offset %d differs: %v", step, offset, err)
		}
		since := model[offset].At
		want := s.First() + uint64(slices.IndexFunc(model[s.First():], func(r Record) bool { return r.At >= since }))
		if got, err := s.Since(0, since+7, log); err != nil || got != want {
			t.Fatalf("step %d: time %d starts at %d, want %d: %v", step, since, got, want, err)
		}
	}
	if len(log) < 50 || s.First() < 1000 {
		t.Fatalf("only %d pages were stored and %d records dropped", len(log), s.First())
	}
}
