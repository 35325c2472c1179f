package queue

import (
	"encoding/binary"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// Spans are a few extents that cover all the messages of a stored page. They
// spare each snapshot from reading the page to learn what is live.
const (
	// maxSpanGapBytes must not exceed the gap that the store keeps between live extents.
	maxSpanGapBytes = 64

	// itemsPerSpan keeps the spans far smaller than their page.
	itemsPerSpan = 32
)

// spansOf is empty if the messages lie too far apart.
func spansOf(items []Item) (encoded []byte) {
	var spans []command.Extent
	cover := func(e command.Extent) {
		if last := len(spans) - 1; last >= 0 && spans[last].Index == e.Index {
			if end := spans[last].Offset + spans[last].Length; e.Offset >= end && e.Offset-end <= maxSpanGapBytes {
				spans[last].Length = e.Offset + e.Length - spans[last].Offset
				return
			}
		}
		spans = append(spans, e)
	}
	for i := range items {
		for _, chunk := range items[i].Message.Overlay.Chunks() {
			cover(chunk)
		}
		cover(items[i].Message.Extent)
	}
	if len(spans) > len(items)/itemsPerSpan {
		return nil
	}
	for _, span := range spans {
		encoded = appendExtent(encoded, span)
	}
	return encoded
}

// walkSpans visits a page and its spans, and tells whether it has any.
func walkSpans(page command.Extent, spans []byte, visit func(...command.Extent)) bool {
	visit(page)
	for r := wire.NewReader(spans); r.Len() > 0; {
		visit(readExtent(&r))
	}
	return len(spans) > 0
}

func appendExtent(b []byte, e command.Extent) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(b, e.Index), uint64(e.Offset)), uint64(e.Length))
}

func readExtent(r *wire.Reader) command.Extent {
	return command.Extent{Index: r.Uint(), Offset: uint32(r.Uint()), Length: uint32(r.Uint())}
}
