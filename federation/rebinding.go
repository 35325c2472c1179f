package federation

import (
	"time"

	"github.com/warren-broker/warren/internal/command/paged"
)

// rebindingTime is how long applications have to make an exchange's bindings again.
const rebindingTime = 30 * time.Second

// rebinding is a spell in which a link holds a message that matches no binding.
// After a restart, an import or a new declare of the exchange, bindings come back
// one by one. The first must not release a backlog that is also for the others.
type rebinding struct {
	until   time.Time
	started bool // the link has reached its buffer since it came to this node, or was last removed
}

// noteBuffer begins a spell if a link that starts finds a backlog.
func (b *rebinding) noteBuffer(messages uint64) {
	if !b.started && messages > 0 {
		b.begin()
	}
	b.started = true
}

func (b *rebinding) begin() { b.until = time.Now().Add(rebindingTime) }

func (b *rebinding) lasts() bool { return time.Now().Before(b.until) }

// isUnbound tells whether the downstream exchange has no binding at all.
func (l *exchangeLink) isUnbound() bool {
	for range paged.BindingsFrom(l.config.Broker, l.id.vhost, l.settings.Downstream.Name) {
		return false
	}
	return true
}
