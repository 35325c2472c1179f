package fsm

import (
	"iter"

	"github.com/warren-broker/warren/internal/command"
)

const extentsBetweenRests = 4096

// Live yields every extent that the state refers to, some more than once. It
// reads some stored pages, so check Err afterwards.
func (s *Snapshot) Live() iter.Seq[command.Extent] {
	return func(yield func(command.Extent) bool) {
		defer catchUnreadablePage(func(err error) { s.fault = err })
		more, count := true, 0
		extents := func(list ...command.Extent) {
			for _, e := range list {
				more = more && yield(e)
				count++
				if count%extentsBetweenRests == 0 {
					s.rest()
				}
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
		v.mqtt.eachMessage(visit)
		for x := range v.exchanges.all() {
			if g := x.interceptor; g != nil {
				for item := range g.held.All() {
					visit(&item.Message)
				}
			}
		}
		for q := range v.queues.all() {
			s.eachInQueue(q, extents, visit)
		}
	}
	for _, e := range s.epochs {
		for ch := range e.channels.all() {
			ch.eachReference(extents, visit)
		}
	}
	for _, b := range s.backlogs {
		for _, p := range b.Backlog.Pieces {
			extents(p.Extent)
		}
	}
}

func (s *Snapshot) eachInQueue(q *queueImage, extents func(...command.Extent), visit func(*command.Message)) {
	q.ready.Walk(extents, visit)
	q.dead.Walk(extents, visit)
	e := q.features
	if e == nil {
		return
	}
	for item := range e.retrying.All() {
		visit(&item.Message)
	}
	for i := range e.lines {
		e.lines[i].letters.Walk(extents, visit)
	}
	if e.stream != nil && s.fault == nil {
		s.fault = e.stream.Walk(s.bodies, extents, visit)
	}
}

func (ch *frozenChannel) eachReference(extents func(...command.Extent), visit func(*command.Message)) {
	extents(ch.image.Channel.Staged...)
	for _, held := range ch.image.Channel.Tx.Publishes {
		visit(&held.Arrival.Message)
	}
	for e := range ch.unacked.All() {
		visit(&e.Delivery.Item.Message)
	}
	for e := range ch.unwritten.All() {
		visit(&e.Delivery.Item.Message)
	}
}
