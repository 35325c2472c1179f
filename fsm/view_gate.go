package fsm

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
	"github.com/warren-broker/warren/routing"
)

func (w view) Gate(vhost, exchange string, headers amqp.Table, wall command.Millis) (delay command.Millis, repeat bool) {
	x := w.vhost(vhost).exchanges.get(exchange)
	if x == nil || x.interceptor == nil {
		return 0, false
	}
	if w.hasSeen(&x.interceptor.window, x.interceptor.limits, headers, wall) {
		return 0, true
	}
	if x.Type == routing.DelayedType {
		delay = w.m.delayOf(&arrival{headers: headers, read: true})
	}
	return delay, false
}

func (w view) Repeats(vhost, name string, headers amqp.Table, wall command.Millis) bool {
	q := w.vhost(vhost).queue(name)
	return q != nil && q.features != nil && w.hasSeen(&q.features.window, q.features.settings.Window, headers, wall)
}

func (w view) Full(vhost, name string) bool {
	q := w.vhost(vhost).queue(name)
	return q != nil && !q.isStream() && q.refuses(1, 1)
}

// hasSeen adds the time since the last entry, for the clock of an idle machine stands still.
func (w view) hasSeen(window *queue.Window, limits queue.WindowLimits, headers amqp.Table, wall command.Millis) bool {
	key, has := w.m.keyOf(&arrival{headers: headers, read: true}, limits)
	return has && window.Has(key, limits, w.m.state.Now+max(wall-w.m.state.Wall, 0))
}
