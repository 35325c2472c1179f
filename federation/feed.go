package federation

import (
	"context"
	"strconv"
)

// sourceBuffer is how far a source reads ahead of its pump.
const sourceBuffer = 512

// feed is the part that sources share: a goroutine that passes messages to the pump.
type feed struct {
	ctx       context.Context
	cancel    context.CancelFunc
	allowance *allowance
	out       chan *message
	ended     chan struct{}
	cause     error // set before out and ended are closed
}

func newFeed() feed {
	ctx, cancel := context.WithCancel(context.Background())
	return feed{
		ctx: ctx, cancel: cancel, allowance: &allowance{freed: newSignal()},
		out: make(chan *message, sourceBuffer), ended: make(chan struct{}),
	}
}

func (f *feed) start(read func() error) {
	go func() {
		f.cause = read()
		close(f.out)
		close(f.ended)
	}()
}

// pass waits while the link holds too many bytes. It fails once the feed is cancelled.
func (f *feed) pass(m *message) error {
	if err := f.ctx.Err(); err != nil {
		return err
	}
	m.sizeBytes = len(m.Properties) + len(m.Body)
	if err := f.allowance.take(f.ctx, m.sizeBytes); err != nil {
		return err
	}
	select {
	case f.out <- m:
		return nil
	case <-f.ctx.Done():
		return f.ctx.Err()
	}
}

func (f *feed) release(done []*message) {
	bytes := 0
	for _, m := range done {
		bytes += m.sizeBytes
	}
	f.allowance.free(bytes)
}

func (f *feed) messages() <-chan *message { return f.out }

func (f *feed) err() error { return f.cause }

func highestTag(messages []*message) (tag uint64) {
	for _, m := range messages {
		tag = max(tag, m.tag)
	}
	return tag
}

const firstTag = "link"

// consumerTags names the consumers of one channel after the first.
type consumerTags struct{ used int }

func (t *consumerTags) next() string {
	t.used++
	return firstTag + "-" + strconv.Itoa(t.used+1)
}
