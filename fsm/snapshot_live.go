package fsm

import (
	"iter"

	"github.com/warren-broker/warren/internal/command"
)

// Live yields every extent that the state refers to, some more than once. It
// reads the stored pages of streams, so check Err afterwards.
func (s *Snapshot) Live() iter.Seq[command.Extent] {
	return func(yield func(command.Extent) bool) {
		more := true
		extents := func(list ...command.Extent) {
			for _, e := range list {
				more = more && yield(e)
			}
		}
		s.eachReference(extents, func(message *command.Message) {
			extents(message.Extent)
			extents(message.Overlay.Chunks()...)
		})
	}
}

// Err tells whether Live has stopped short. What it yielded must then not be used.
func (s *Snapshot) Err() error { return s.fault }

func (s *Snapshot) eachReference(extents func(...command.Extent), visit func(*command.Message)) {
	for _, v := range s.vhosts {
		for i := range v.exchanges {
			if g := v.exchanges[i].interceptor; g != nil {
				for item := range g.held.All() {
					visit(&item.Message)
				}
			}
		}
		for i := range v.queues {
			q := &v.queues[i]
			if e := q.features; e != nil {
				for item := range e.retrying.All() {
					visit(&item.Message)
				}
				for i := range e.lines {
					for item := range e.lines[i].letters.From(0) {
						visit(&item.Message)
					}
				}
				if e.stream != nil && s.fault == nil {
					s.fault = e.stream.Walk(s.bodies, extents, visit)
				}
			}
			if q.ready.Len()+q.dead.Len() == 0 {
				continue
			}
			for item := range q.ready.From(0) {
				visit(&item.Message)
			}
			for item := range q.dead.From(0) {
				visit(&item.Message)
			}
		}
	}
	for _, e := range s.epochs {
		for _, conn := range e.connections {
			for _, ch := range conn.Channels {
				extents(ch.Channel.Staged...)
				for _, held := range ch.Channel.Tx.Publishes {
					visit(&held.Arrival.Message)
				}
				for _, deliveries := range [][]deliveryImage{ch.Unacked, ch.Unwritten} {
					for i := range deliveries {
						visit(&deliveries[i].Item.Message)
					}
				}
			}
		}
	}
}
