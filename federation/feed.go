package federation

import "context"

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

func (f *feed) pass(m *message) error {
	select {
	case f.out <- m:
		return nil
	case <-f.ctx.Done():
		return f.ctx.Err()
	}
}

func (f *feed) messages() <-chan *message { return f.out }

func (f *feed) err() error { return f.cause }
