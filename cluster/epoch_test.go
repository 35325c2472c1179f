package cluster

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func connectionsIn(b *batch) (connections []command.ConnectionID) {
	for s := command.NewScanner(b.entry); s.Next(); {
		connections = append(connections, s.Connection)
	}
	return connections
}

func TestBulkWaitsInLineWhileAcksAndQuietPublishersPass(t *testing.T) {
	t.Parallel()
	e := newEpoch(1)
	submit := func(ctx context.Context, bodyBytes int) error {
		s, err := e.attach(nil, new(atomic.Uint32))
		if err != nil {
			return err
		}
		var buffer command.Buffer
		if bodyBytes == 0 {
			buffer.Written(1, 1)
		} else {
			buffer.Stage(1, make([]byte, bodyBytes))
		}
		return s.Submit(ctx, &buffer)
	}
	const bulk = 300 << 10
	must(t, submit(t.Context(), bulk))
	results := make(chan error, 2)
	for waiters := 1; waiters <= 2; waiters++ {
		go func() { results <- submit(t.Context(), bulk) }()
		eventually(t, "the bulk waits", func() bool {
			e.mu.Lock()
			defer e.mu.Unlock()
			return len(e.waiting) == waiters
		})
	}
	must(t, submit(t.Context(), 0))
	must(t, submit(t.Context(), 100))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := submit(cancelled, bulk); !errors.Is(err, context.Canceled) {
		t.Fatalf("a cancelled Submit gave %v", err)
	}

	for sent, want := range [][]command.ConnectionID{{1, 4, 5}, {2}, {3}} {
		e.acknowledge(uint64(sent))
		if got := connectionsIn(e.next(uint64(sent))); !slices.Equal(got, want) {
			t.Fatalf("batch %d has connections %v, want %v", sent+1, got, want)
		}
	}
	must(t, errors.Join(<-results, <-results))
	if b := e.next(3); b != nil {
		t.Fatalf("a further batch has connections %v", connectionsIn(b))
	}
}

func TestAResentBatchLeavesRaftsBytesAlone(t *testing.T) {
	t.Parallel()
	b, local := &batch{entry: tick()}, &leaderConn{local: &leadership{}}
	first := b.bytesFor(local)
	command.Stamp(first, 1, 1)
	command.Stamp(b.bytesFor(local), 2, 2)
	if header, _ := command.ParseHeader(first); header.Now != 1 {
		t.Fatal("the second stamp has changed the first entry")
	}
}
