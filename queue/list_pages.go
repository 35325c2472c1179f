package queue

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// A long list keeps most of its runs in the log, a page of them at a time. In
// the list, a stub stands for each page:
//
//	isStub, first number, items, their envelopes' size, earliest deadline, the page's extent, spans
const (
	// isStub is the mark of a short run without items, which no real one is.
	isStub = isShort

	// pageRuns are the most in a page. As many at the front always stay in memory.
	pageRuns = 64
)

type listPaging struct {
	// Each run is paged out once at most, or messages that expire here and there
	// in a long queue would have its pages written again and again.
	through  uint64
	pageable int // pages' worth of runs after that number
	log      Reader
}

// UnreadablePage is what a list panics with if the log cannot give back one of its pages.
type UnreadablePage struct{ Err error }

type stub struct {
	first         uint64
	length        int
	envelopeBytes int64
	deadline      command.Millis
	page          command.Extent
	spans         []byte
}

func (s run) isStub() bool { return len(s) > 0 && s[0] == isStub }

func (s run) stub() stub {
	r := wire.NewReader(s[1:])
	return stub{
		first: r.Uint(), length: int(r.Uint()), envelopeBytes: r.Int(), deadline: command.Millis(r.Int()),
		page: readExtent(&r), spans: r.Rest(),
	}
}

func (s stub) sealed() sealedRun {
	b := binary.AppendUvarint(binary.AppendUvarint([]byte{isStub}, s.first), uint64(s.length))
	b = binary.AppendVarint(b, s.envelopeBytes)
	b = appendExtent(binary.AppendVarint(b, int64(s.deadline)), s.page)
	return sealedRun{run: append(b, s.spans...), deadline: s.deadline}
}

// firstUnpaged is where the next page starts.
func (s *segments) firstUnpaged() int { return max(s.runsUpTo(s.paging.through), pageRuns) }

func (s *segments) countPageable() {
	s.paging.pageable = 0
	if len(s.runs) >= 2*pageRuns {
		s.paging.pageable = (len(s.runs) - s.firstUnpaged()) / pageRuns
	}
}

// pageAt joins runs from one on. It is empty if that one alone is too large for the log.
func (s *segments) pageAt(from int) (page []byte, to int) {
	for to = from; to < from+pageRuns && len(page) < 2*fullPageBytes; to++ {
		if len(s.runs[to].run) > MaxStoredPageBytes {
			return page, max(to, from+1)
		}
		page = wire.AppendBytes(page, s.runs[to].run)
	}
	return page, to
}

// eachUnstoredPage yields the pages that store would take, in that order.
func (s *segments) eachUnstoredPage(yield func([]byte) bool) bool {
	for from := s.firstUnpaged(); from+pageRuns <= len(s.runs); {
		var page []byte
		page, from = s.pageAt(from)
		if !yield(page) {
			return false
		}
	}
	return true
}

// store swaps runs for a stub, if data is the next page.
func (s *segments) store(data []byte, at command.Extent, log Reader) (taken bool) {
	from := s.firstUnpaged()
	page, to := s.pageAt(from)
	if !bytes.Equal(page, data) {
		return false
	}
	items := make([]Item, 0, (to-from)*runItems)
	for _, sealed := range s.runs[from:to] {
		items = sealed.open(items)
	}
	s.paging.through, s.paging.log = items[len(items)-1].Number, log
	if len(page) == 0 {
		s.countPageable()
		return true
	}
	stub := stub{
		first: items[0].Number, length: len(items), envelopeBytes: envelopeBytesOf(items), deadline: firstDeadline(items),
		page: at, spans: spansOf(items),
	}
	s.replaceRuns(from, to, stub.sealed())
	return true
}

func (s *segments) readPage(at command.Extent) (runs []run) {
	data, err := s.paging.log.Read(at)
	if err != nil {
		panic(UnreadablePage{fmt.Errorf("read the queue's page in entry %d: %w", at.Index, err)})
	}
	for r := wire.NewReader(data); r.Len() > 0; {
		runs = append(runs, r.Bytes())
	}
	return runs
}

// open appends the items of a run, or of the page that it stands for.
func (s *segments) open(sealed sealedRun, dst []Item) []Item {
	if !sealed.isStub() {
		return sealed.open(dst)
	}
	for _, stored := range s.readPage(sealed.stub().page) {
		dst = stored.open(dst)
	}
	return dst
}

// recall brings a page's runs back into memory, if run i is its stub.
func (s *segments) recall(i int) {
	if !s.runs[i].isStub() {
		return
	}
	var runs []sealedRun
	for _, stored := range s.readPage(s.runs[i].stub().page) {
		sealed, _ := sealedFrom(bytes.Clone(stored)) // or it would keep the whole entry in memory
		runs = append(runs, sealed)
	}
	s.replaceRuns(i, i+1, runs...)
}

// Walk visits all that the list refers to in the log. It reads only the pages that have no spans.
func (l *List) Walk(stored func(...command.Extent), visit func(*command.Message)) {
	if l.segments == nil {
		return
	}
	opened := l.tail.open(l.openHead())
	for i := 0; ; i++ {
		for k := range opened {
			visit(&opened[k].Message)
		}
		if i == len(l.runs) {
			return
		}
		opened = opened[:0]
		if sealed := l.runs[i]; !sealed.isStub() || !walkSpans(sealed.stub().page, sealed.stub().spans, stored) {
			opened = l.open(sealed, opened)
		}
	}
}

// UnstoredPages counts the pages' worth of messages that need not stay in memory.
func (r *Ready) UnstoredPages() (pages int) {
	if r.length < pageRuns*runItems {
		return 0
	}
	for l := range r.lists() {
		pages += l.paging.pageable
	}
	return pages
}

// EachUnstoredPage yields those pages, for the leader to write to the log.
func (r *Ready) EachUnstoredPage(yield func([]byte) bool) {
	for l := range r.lists() {
		if !l.eachUnstoredPage(yield) {
			return
		}
	}
}

// Store frees the next of them, if data is that page, and notes where the log has it.
func (r *Ready) Store(data []byte, at command.Extent, log Reader) {
	for l := range r.lists() {
		if l.paging.pageable > 0 && l.store(data, at, log) {
			return
		}
	}
}

// EncodePaging writes what Encode leaves out.
func (r *Ready) EncodePaging(w wire.StreamWriter) {
	for l := range r.lists() {
		w.Uint(l.paging.through)
	}
}

// DecodePaging follows Decode.
func (r *Ready) DecodePaging(in *wire.StreamReader, log Reader) {
	for l := range r.lists() {
		l.paging.through, l.paging.log = in.Uint(), log
		l.countPageable()
	}
}
