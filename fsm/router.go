package fsm

import (
	"cmp"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/routing"
)

// destination is what a binding points at: a queue or an exchange.
type destination struct {
	queue    *queueState
	exchange *exchange
	visit    uint64 // the last route that reached it

	// The bindings to it that are in the trees, and once they are many, how many each exchange has.
	bindings int
	sources  map[*exchange]int
}

// router walks from an exchange to the queues that a message reaches. It holds
// only scratch space.
type router struct {
	message routing.Message
	visit   uint64
	steps   int // bindings that the last walk followed
	matched []*destination
	pending []*exchange
	queues  []*queueState
	tracer  *tracer
}

// address sets the message to route: its key, and those in CC and BCC.
func (r *router) address(key []byte, headers amqp.Table) (hasBCC bool, err *amqp.Error) {
	r.message.Keys, r.message.Headers, r.message.Properties = append(r.message.Keys[:0], key), headers, nil
	if len(headers) == 0 {
		return false, nil
	}
	for name, value := range headers.All() {
		if string(name) != "CC" && string(name) != "BCC" {
			continue
		}
		if value.Kind != amqp.KindArray {
			return false, amqp.ChannelError(amqp.PreconditionFailed,
				"invalid message: header %s must be an array of strings, not of type '%s'", string(name), value.Kind)
		}
		hasBCC = hasBCC || string(name) == "BCC"
		r.message.Keys = appendKeys(r.message.Keys, value)
	}
	return hasBCC, nil
}

func (r *router) addressStored(keys [][]byte, s *storedMessage) {
	r.message = routing.Message{Keys: keys, Headers: s.properties.Headers, Properties: s.envelope.Properties}
}

// appendKeys skips what is not a string, as RabbitMQ does, and what is too long to be a key.
func appendKeys(keys [][]byte, array amqp.Value) [][]byte {
	for element := range array.Elements() {
		if element.Kind == amqp.KindString && len(element.Data) <= amqp.MaxShortString {
			keys = append(keys, element.Data)
		}
	}
	return keys
}

// walk returns each queue once, oldest first. The slice is valid until the next
// call. It asks whether the message passes each exchange that has an interceptor.
func (r *router) walk(first *exchange, passes func(*exchange) bool) []*queueState {
	r.visit++
	r.steps = 0
	r.queues, r.pending = r.queues[:0], r.pending[:0]
	r.reach(&first.destination)
	for i := 0; i < len(r.pending); i++ {
		x := r.pending[i]
		if r.tracer != nil {
			r.tracer.visit(x)
		}
		if x.interceptor != nil && !passes(x) {
			continue
		}
		r.matched = x.match(&r.message, r.matched[:0])
		if len(x.vhost.sweeps) > 0 {
			r.matched = slices.DeleteFunc(r.matched, (*destination).isDeleted)
		}
		r.steps += len(r.matched)
		for _, d := range r.matched {
			r.reach(d)
		}
		var alternate *exchange
		if len(r.matched) == 0 && x.hasAlternate {
			alternate = x.vhost.exchanges.get(x.alternate)
		}
		if alternate != nil {
			r.reach(&alternate.destination)
		}
		if r.tracer != nil {
			r.tracer.noteMatches(x, r.message.Headers, r.matched, alternate != nil)
		}
	}
	if len(r.queues) > 1 {
		slices.SortFunc(r.queues, func(a, b *queueState) int { return cmp.Compare(a.ID, b.ID) })
	}
	return r.queues
}

func (r *router) reach(d *destination) {
	switch {
	case d.visit == r.visit:
	case d.queue != nil:
		r.queues = append(r.queues, d.queue)
	default:
		r.pending = append(r.pending, d.exchange)
	}
	d.visit = r.visit
}

func (x *exchange) match(message *routing.Message, out []*destination) []*destination {
	if x.Name != "" {
		return x.index.Match(message, out)
	}
	for _, key := range message.Keys {
		if q := x.vhost.queues.byKey[string(key)]; q != nil {
			out = append(out, &q.destination)
		}
	}
	return out
}
