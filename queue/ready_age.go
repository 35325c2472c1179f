package queue

import "math"

// EarliestEntry is the lowest log index among the first messages of each
// priority, in a queue that has a message.
func (r *Ready) EarliestEntry() uint64 {
	earliest := uint64(math.MaxUint64)
	for l := range r.lists() {
		earliest = min(earliest, l.Front().Message.Extent.Index)
	}
	if r.returned != nil {
		first, _ := r.returned.Min()
		earliest = min(earliest, first.Message.Extent.Index)
	}
	return earliest
}
