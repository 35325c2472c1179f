package federation

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
)

// mirrorExpiry lets a mirror outlast a failover, and clears away one whose link ended unawares.
const mirrorExpiry = 10 * time.Minute

// mirror serves a subscriber who has moved from publishers who have not. It gives
// the subscriber's temporary queue a twin at RabbitMQ, with the same bindings.
func (l *migrationLink) mirror(ctx context.Context) error {
	queue, exists := l.localQueue()
	if !exists {
		return sleep(ctx, demandInterval) // the link is about to be removed
	}
	twin := links.MigrationPrefix + links.Link{Key: fmt.Sprint(l.cluster().ID, queue.ID)}.Digest()
	arguments := amqp.Table{}.Append("x-queue-type", amqp.String("classic")).Append("x-expires", amqp.Int64(mirrorExpiry.Milliseconds()))
	if _, err := l.remote.do(ctx, declareQueue(twin, arguments)); err != nil {
		return fmt.Errorf("declare the twin of a temporary queue: %w", err)
	}
	defer l.deleteTwin(ctx, twin, queue.ID)
	bound := map[string]command.Binding{}
	follow := func(ctx context.Context) error { return l.copyBindings(ctx, twin, bound) }
	if err := follow(ctx); err != nil {
		return err
	}
	source, err := l.remote.consume(ctx, twin, l.settings.Window(), nil)
	if err != nil {
		return fmt.Errorf("consume: %w", err)
	}
	defer source.close()
	backlog := &sampler{site: l.remote, queue: twin, status: l.status}
	return l.fetching(source).runBeside(ctx, backlog.keepSampling, every(demandInterval, follow))
}

func (l *migrationLink) localQueue() (command.QueueInfo, bool) {
	return paged.Find(l.config.Broker, func(v command.View) (command.QueueInfo, bool) { return v.Queue(l.id.vhost, l.settings.Local.Name) })
}

// deleteTwin acts only if the subscriber has gone, or has no bindings left.
func (l *migrationLink) deleteTwin(ctx context.Context, twin string, id uint64) {
	if queue, _ := l.localQueue(); queue.ID == id && len(l.localBindings(twin)) > 0 {
		return
	}
	ctx, cancel := withGrace(ctx, settleGrace)
	defer cancel()
	_, _ = l.remote.do(ctx, command.DeleteQueue{Name: twin}) // it expires otherwise
}

// localBindings gives those of the subscriber's queue, as they should be for the twin.
func (l *migrationLink) localBindings(twin string) map[string]command.Binding {
	wanted := map[string]command.Binding{}
	for b := range paged.BindingsTo(l.config.Broker, l.id.vhost, l.settings.Local.Name, false) {
		b.Destination = twin
		wanted[strconv.Quote(b.Source)+strconv.Quote(b.RoutingKey)+string(b.Arguments)] = b.Binding
	}
	return wanted
}

func (l *migrationLink) copyBindings(ctx context.Context, twin string, bound map[string]command.Binding) error {
	wanted := l.localBindings(twin)
	for key, binding := range wanted {
		if _, done := bound[key]; done {
			continue
		}
		// An exchange that RabbitMQ lacks has no publishers there.
		if _, err := l.remote.do(ctx, command.BindQueue(binding)); err != nil && !hasCode(err, amqp.NotFound) {
			return fmt.Errorf("bind at RabbitMQ: %w", err)
		}
		bound[key] = binding
	}
	for key, binding := range bound {
		if _, stays := wanted[key]; stays {
			continue
		}
		if _, err := l.remote.do(ctx, command.UnbindQueue(binding)); err != nil && !hasCode(err, amqp.NotFound) {
			return fmt.Errorf("unbind at RabbitMQ: %w", err)
		}
		delete(bound, key)
	}
	return nil
}
