package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
)

// copiedHeader has the offset at RabbitMQ of a message in a stream that came from there, and so need not go back.
const copiedHeader = "x-migrated-offset"

// copyStream follows a stream from its first message. Reading takes nothing from
// it, so the history comes at once, ahead of what publishers who move will add.
func (l *migrationLink) copyStream(ctx context.Context) error {
	from, pumpOf, count := l.here, l.returningStream, l.countStreamHere
	if l.settings.Move.Role == links.Fetch {
		from, pumpOf, count = l.remote, l.fetchingStream, l.countStreamAtRemote
		found, err := l.lookAtRemote(ctx)
		if err != nil {
			return err
		}
		if !found.Existed {
			l.status.setReady(0)
			l.status.running()
			return cmp.Or(sleep(ctx, idleInterval), errResting)
		}
	}
	arguments := from.patient(amqp.Table{}.Append(streamOffset, amqp.String("first")))
	stream, err := openStream(ctx, streamRequest{from: from, queue: l.settings.Remote, prefetch: l.settings.Window(), arguments: arguments}, l.checkpoint.Stream, l.status)
	if err != nil {
		return fmt.Errorf("read the stream: %w", err)
	}
	defer stream.close()
	measure := func(ctx context.Context) error {
		left, err := count(ctx, stream.currentPlace().Next)
		l.status.setReady(left)
		return err
	}
	if err := measure(ctx); err != nil {
		return err
	}
	interval := busyInterval
	if l.settings.Move.Phase == links.Linked {
		interval = idleInterval
	}
	err = pumpOf(stream).runBeside(ctx, every(interval, measure), func(ctx context.Context) error { return l.keepPlace(ctx, stream) })
	if errors.Is(err, errStreamRemade) {
		l.checkpoint.StreamsRemade++
	}
	if failure := l.savePlace(stream); failure != nil {
		return failure
	}
	return err
}

// fetchingStream marks each message with its offset, so that none is stored twice.
func (l *migrationLink) fetchingStream(from source) *pump {
	series := fmt.Sprint("stream ", l.checkpoint.StreamsRemade)
	p := l.fetching(from)
	restore := p.rewrite
	p.rewrite = func(m *message, properties *amqp.Properties) bool {
		value, _ := properties.Headers.Get(streamOffset)
		offset, _ := value.Int()
		m.mark = command.Mark{Series: series, Number: uint64(offset) + 1}
		properties.Headers = properties.Headers.Without(streamOffset).Without(copiedHeader).Append(copiedHeader, value)
		return restore(m, properties)
	}
	return p
}

func (l *migrationLink) returningStream(from source) *pump {
	p := l.returning(from)
	readdress := p.rewrite
	p.rewrite = func(m *message, properties *amqp.Properties) bool {
		_, copied := properties.Headers.Get(copiedHeader)
		properties.Headers = properties.Headers.Without(streamOffset)
		return !copied && readdress(m, properties)
	}
	return p
}

func (l *migrationLink) countStreamHere(_ context.Context, next uint64) (uint64, error) {
	q, _ := l.localQueue()
	end := q.Extensions.NextOffset
	return end - min(end, max(next, q.Extensions.FirstOffset)), nil
}

// countStreamAtRemote reads the stream's end, since RabbitMQ's count of its messages lags.
func (l *migrationLink) countStreamAtRemote(ctx context.Context, next uint64) (uint64, error) {
	length, err := l.countRemote(ctx)
	if err != nil {
		return 0, err
	}
	left := length - min(length, next)
	if l.settings.Move.Phase == links.Linked {
		return left, nil
	}
	last, err := streamRequest{from: l.remote, queue: l.settings.Remote, length: length}.readEnd(ctx, nil)
	if len(last) == 0 {
		return length, err
	}
	end := last[len(last)-1].offset + 1
	return max(left, end-min(end, next)), err
}
