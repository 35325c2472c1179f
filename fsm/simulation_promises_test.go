package fsm

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/routing"
)

const longestSimulatedWait = 300

// promises is what the simulator expects of its fixed objects. The exchange
// "later" delays messages for "kept", and "parked" is redriven there. The queue
// "once" deduplicates, and "log" is a stream that drops nothing. What expires in
// "mortal" reaches "kept" through the exchange "grave", which comes and goes.
type promises struct {
	notBefore map[string]command.Millis // by body
	keys      map[string]int            // of the bodies sent to "once"
	winners   map[int]string            // the body that got through, by key
	streamed  map[int64]string          // by offset
	readers   map[string]int64          // the next offset, by consumer tag
	staleTick []byte
}

func (w *world) declareFixtures(b *command.Buffer) {
	w.promises = promises{
		notBefore: map[string]command.Millis{}, keys: map[string]int{}, winners: map[int]string{},
		streamed: map[int64]string{}, readers: map[string]int64{},
	}
	b.Add(1, declare("kept", nil))
	b.Add(1, declare("parked", nil))
	b.Add(1, declare("mortal", arguments("x-dead-letter-exchange", "grave")))
	b.Add(1, declare("once", arguments("x-message-deduplication", true, "x-cache-size", 1000)))
	b.Add(1, declare("log", arguments("x-queue-type", "stream")))
	b.Add(1, exchangeOf("later", routing.DelayedType, "x-delayed-type", "direct"))
	b.Add(1, command.BindQueue{Source: "later", Destination: "kept", RoutingKey: "kept"})
}

func bindGrave(b *command.Buffer) {
	b.Add(1, command.DeclareExchange{Exchange: command.Exchange{Name: "grave", Type: "fanout", Durable: true}})
	b.Add(1, command.BindQueue{Source: "grave", Destination: "kept"})
}

// tick sometimes repeats an old one, whose pages are no longer wanted.
func (w *world) tick() {
	entry := w.first.Tick()
	if w.staleTick != nil && w.chance(4) {
		entry = slices.Clone(w.staleTick)
	} else if w.chance(3) {
		w.staleTick = slices.Clone(entry)
	}
	w.leader.commit(entry)
}

// addressFollowed sends a message by one of the ways that may not lose it.
func (w *world) addressFollowed(body string, e *command.Envelope, p *amqp.Properties) {
	e.RoutingKey = []byte(oneOf(w, "kept", "kept", "kept", "parked", "once", "log"))
	switch key := string(e.RoutingKey); {
	case key == "once":
		w.keys[body] = w.pick(60)
		p.Headers = arguments("x-deduplication-header", w.keys[body])
	case key == "kept" && w.first.has(deadLettersWait) && w.chance(3):
		e.RoutingKey = []byte("mortal")
		p.Flags, p.Expiration = p.Flags|amqp.HasExpiration, []byte(strconv.Itoa(w.pick(longestSimulatedWait)))
		p.Headers = arguments("CC", amqp.Array(amqp.String(fmt.Sprint("no queue ", w.pick(100)))))
	case key == "kept" && w.chance(2):
		delay := 1 + w.pick(longestSimulatedWait)
		e.Exchange, p.Headers = []byte("later"), arguments("x-delay", delay)
		w.notBefore[body] = w.leader.now + command.Millis(delay)
	}
}

func (w *world) extensionHeaders() amqp.Table {
	return w.table(map[string]amqp.Value{
		"x-delay": amqp.Int64(int64(w.pick(60))), "x-deduplication-header": amqp.Int64(int64(w.pick(8))),
		"x-stream-filter-value": amqp.String(oneOf(w, "red", "blue")),
	})
}

func (w *world) windowSettings(prefix string) amqp.Table {
	return w.table(map[string]amqp.Value{
		prefix + "message-deduplication": amqp.Bool(true), prefix + "cache-size": amqp.Int64(int64(1 + w.pick(6))),
		prefix + "cache-ttl": amqp.Int64(int64(1 + w.pick(100))),
	})
}

func (w *world) retrySettings(prefix string) amqp.Table {
	return arguments(prefix+"delayed-retry-type", oneOf(w, "disabled", "failed", "returned", "all"),
		prefix+"delayed-retry-min", 1+w.pick(30), prefix+"delayed-retry-max", 30+w.pick(longestSimulatedWait-30))
}

func (w *world) streamArguments() amqp.Table {
	return slices.Concat(arguments("x-queue-type", "stream"), w.windowSettings("x-"),
		w.table(map[string]amqp.Value{"x-max-length-bytes": amqp.Int64(int64(w.pick(80))), "x-max-age": amqp.String("1s")}))
}

func (w *world) exchangeType() (kind string, table amqp.Table) {
	kind = oneOf(w, "direct", "fanout", "topic", "headers", "fanout", string(routing.ConsistentHash))
	table = w.windowSettings("x-")
	if w.chance(3) {
		return routing.DelayedType, table.Append("x-delayed-type", amqp.String(kind))
	}
	return kind, table
}

func (w *world) useExtension(b *command.Buffer) {
	v := w.first.vhosts.get("/")
	if w.first.has(actsAreAudited) && w.chance(8) {
		w.useDiagnosis(b)
	}
	switch roll, q := w.pick(12), v.queue(w.queueName()); {
	case roll == 10 && v.exchanges.get("grave") == nil:
		bindGrave(b)
	case roll >= 10:
		b.Add(1, command.DeleteExchange{Name: "grave"})
	case roll < 2:
		offset := w.pick(int(v.queue("log").features.stream.Next()) + 1)
		tag := fmt.Sprint("reader ", len(w.readers))
		w.readers[tag] = int64(offset)
		b.Add(1, command.Qos{Prefetch: uint16(1 + w.pick(8))})
		b.Add(1, command.Consume{Queue: "log", Tag: tag, Arguments: arguments(offsetName, offset)})
	case roll < 3:
		b.Add(1, command.Consume{Queue: "once", Tag: fmt.Sprint("once ", w.messages)})
	case roll < 4:
		b.Add(1, command.SetArguments{Queue: "kept", Arguments: w.retrySettings("x-")})
	case roll < 6:
		b.Add(1, w.redrive(v.queue("parked"), "kept"))
	case q == nil:
	case q.isStream():
		b.Add(1, command.Qos{Prefetch: uint16(1 + w.pick(8))})
		b.Add(1, command.Consume{Queue: q.Name, Tag: strconv.Itoa(w.pick(40)), Arguments: append(
			arguments(offsetName, oneOf(w, "first", "last", "next", "1s")), w.table(map[string]amqp.Value{"x-stream-filter": amqp.String("red")})...,
		)})
	case roll < 8:
		b.Add(1, w.redrive(q, oneOf(w, "", "", w.queueName())))
	default:
		b.Add(1, command.SetArguments{Queue: q.Name, Arguments: w.queueSettings("x-"), Remove: []string{oneOf(w, "x-max-length", "x-message-deduplication")}})
	}
}

// useDiagnosis turns the firehose on and off, into a queue that nobody reads.
func (w *world) useDiagnosis(b *command.Buffer) {
	b.Add(1, declare("firehose", arguments("x-max-length", 5)))
	b.Add(1, command.BindQueue{Source: command.TraceExchange, Destination: "firehose", RoutingKey: "#"})
	b.Add(1, command.Attribute(command.PutVHost{VHost: command.VHost{Name: "/", Tracing: w.chance(2)}}, command.Actor{User: "operator"}))
	b.Add(1, command.NoteAct{Action: "backup"})
}

func (w *world) redrive(q *queueState, to string) command.Command {
	if q.isRedriving() {
		return command.CancelRedrive{Queue: q.Name}
	}
	c := command.Redrive{Queue: q.Name, To: to}
	if q.isBlocked() {
		c.DeadLetters = true
		return c
	}
	for item := range q.ready.From(0) {
		if w.chance(4) {
			c.Numbers = append(c.Numbers, item.Number)
		}
	}
	return c
}

func (w *world) checkPromises(e command.Effect, body string) {
	if w.leader.now < w.notBefore[body] {
		w.t.Fatalf("message %s came %d ms early", body, w.notBefore[body]-w.leader.now)
	}
	if key, has := w.keys[body]; has {
		if winner, seen := w.winners[key]; seen && winner != body {
			w.t.Fatalf("messages %s and %s both got through with key %d", winner, body, key)
		}
		w.winners[key] = body
	}
	if next, isReader := w.readers[e.Name]; isReader {
		value, _ := e.Headers.Get(offsetName)
		if offset, _ := value.Int(); offset != next {
			w.t.Fatalf("%s got offset %d, want %d", e.Name, offset, next)
		}
		w.readers[e.Name]++
		w.checkStreamed(next, body)
	}
}

func (w *world) checkStreamed(offset int64, body string) {
	if before, seen := w.streamed[offset]; seen && before != body {
		w.t.Fatalf("offset %d was message %s, and is now %s", offset, before, body)
	}
	w.streamed[offset] = body
}

// outwait lets every delay and backoff end.
func (w *world) outwait() {
	w.leader.now += longestSimulatedWait + deadLetterRetry + 1
	for entries := 0; ; entries++ {
		if due, pending := w.first.NextDeadline(); !pending || due > w.leader.now {
			return
		}
		if entries > 1000 {
			w.t.Fatal("the pending work never ends")
		}
		w.leader.commit(w.first.Tick())
	}
}

// collect observes what is left in the fixed queues, where nothing may be twice.
func (w *world) collect() {
	left := map[string]bool{}
	for _, name := range []string{"parked", "kept", "once", "log"} {
		last := int64(-1)
		for queued := range w.second.View().Browse("/", name, 0) {
			body, number := w.body(command.Effect{Message: queued.Message}), int64(queued.Number)
			if number <= last || name == "log" && number != last+1 {
				w.t.Fatalf("in %s, message %d follows %d", name, number, last)
			}
			if left[body] || name == "parked" && w.delivered[body] {
				w.t.Fatalf("message %s was doubled", body)
			}
			last, left[body] = number, true
			if name == "log" {
				w.checkStreamed(number, body)
			}
			w.observe(command.Effect{Message: queued.Message})
		}
	}
	for body, key := range w.keys {
		_, keyGotThrough := w.winners[key]
		w.delivered[body] = keyGotThrough
	}
}
