package api

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

const (
	traceInterval = 50 * time.Millisecond

	// traceHeartbeat is how often a trace checks its caller's rights, and sends an empty line.
	traceHeartbeat = 2 * time.Second

	// maxTraces bounds those of one node, since each slows the applying of its log.
	maxTraces = 8
)

// longCalls are what a node does only a few of at once.
type longCalls struct {
	traces    atomic.Int32
	restoring sync.Mutex
}

var traceRoutes = []route{{"GET", "trace/{vhost}", management, (*request).trace}}

// mayTrace asks for what reading the firehose needs.
func (r *request) mayTrace() error { return r.mayRead("exchange", command.TraceExchange) }

// trace sends a line of JSON for each matching event, until the client goes away.
func (r *request) trace() error {
	if err := r.mayTrace(); err != nil {
		return err
	}
	filter, err := parseTraceFilter(r.query)
	if err != nil {
		return err
	}
	defer r.busy.traces.Add(-1)
	if r.busy.traces.Add(1) > maxTraces {
		return &failure{http.StatusTooManyRequests, "too_many_requests", "this node runs its limit of traces: end one, or ask another node"}
	}
	t := &tracer{request: r, filter: filter, tap: command.Tap{VHost: r.vhost}, release: r.Broker.Pin()}
	r.Broker.Query(func(v command.View) { v.Follow(&t.tap) })
	defer t.close()

	r.w.Header().Set("Content-Type", "application/x-ndjson")
	r.w.Header().Set("X-Accel-Buffering", "no")
	if r.http.Method != http.MethodHead {
		t.follow()
	}
	return nil
}

type tracer struct {
	*request
	filter  traceFilter
	tap     command.Tap
	release func() // of the pin under which the tap is filled

	readable map[string]bool // by kind and name, for one read of the tap
}

func (t *tracer) close() {
	t.Broker.Query(func(v command.View) { v.Unfollow(&t.tap) })
	t.release()
}

// follow ends with a line that has the reason, unless the client has gone.
func (t *tracer) follow() {
	out, control := steadyWriter{t.w}, http.NewResponseController(t.w)
	lines := json.NewEncoder(out)
	// The server's limit on reading a request would end this one.
	_ = control.SetReadDeadline(time.Time{})
	ticker := time.NewTicker(traceInterval)
	defer ticker.Stop()
	for checked := (time.Time{}); ; {
		if time.Since(checked) >= traceHeartbeat {
			checked = time.Now()
			if err := t.mayGoOn(); err != nil {
				_ = lines.Encode(map[string]string{"step": "end", "note": err.Error()}) // nothing follows either way
				return
			}
			_, _ = out.Write([]byte("\n")) // the flush reports a failure
		}
		if t.sendEvents(lines) != nil || control.Flush() != nil {
			return
		}
		select {
		case <-t.http.Context().Done():
			return
		case <-ticker.C:
		}
	}
}

func (t *tracer) mayGoOn() error {
	if err := t.Ready(); err != nil {
		return err
	}
	if err := t.authenticate(); err != nil {
		return err
	}
	if err := t.authorize(management); err != nil {
		return err
	}
	return t.mayTrace()
}

func (t *tracer) sendEvents(lines *json.Encoder) error {
	defer t.release()
	t.release = t.Broker.Pin()
	taken := paged.Read(t.Broker, func(v command.View) command.Tap {
		v.Follow(&t.tap)
		taken := t.tap
		t.tap.Events, t.tap.Missed = nil, 0
		return taken
	})
	messages := map[command.Message]*tracedMessage{}
	t.readable = map[string]bool{}
	for i := range taken.Events {
		e := &taken.Events[i]
		if _, known := messages[e.Message]; !known && e.Messages == 0 {
			messages[e.Message] = readTraced(t.Broker, &e.Message)
		}
		if m := messages[e.Message]; t.filter.matches(e, m) && t.maySee(e, m) {
			if err := lines.Encode(traceLineOf(e, m)); err != nil {
				return err
			}
		}
	}
	if taken.Missed > 0 {
		return lines.Encode(traceLine{Step: "missed", Timestamp: int64(wallNow()), Count: taken.Missed})
	}
	return nil
}

// maySee lets a caller follow only what they could consume: a step in or into a
// queue that they may read, or else one in an exchange that they may read whole.
func (t *tracer) maySee(e *command.TraceEvent, m *tracedMessage) bool {
	readsQueue := func(name string) bool { return t.reads("queue", name) }
	if e.Queue != "" || len(e.To) > 0 {
		return e.Queue != "" && readsQueue(e.Queue) || slices.ContainsFunc(e.To, readsQueue)
	}
	return m != nil && t.reads("exchange", cmp.Or(m.Exchange, defaultExchange))
}

func (t *tracer) reads(kind, name string) bool {
	key := kind + " " + name
	may, known := t.readable[key]
	if !known {
		may = t.mayRead(kind, name) == nil && (kind != "exchange" || t.readsAllKeys(name))
		t.readable[key] = may
	}
	return may
}

// traceLine never has a body. Message is the same in every step of a message, and in each queue.
type traceLine struct {
	Step      command.TraceStep `json:"step"`
	Timestamp int64             `json:"timestamp"`
	*tracedMessage
	Queue      string   `json:"queue,omitempty"`
	To         []string `json:"to,omitempty"`
	Count      int      `json:"count,omitempty"` // of the queues that it goes to, or else of messages or of missed events
	Note       string   `json:"note,omitempty"`
	User       string   `json:"user,omitempty"`
	Connection string   `json:"connection,omitempty"`
	Consumer   string   `json:"consumer_tag,omitempty"`
}

func traceLineOf(e *command.TraceEvent, m *tracedMessage) traceLine {
	return traceLine{
		Step: e.Step, Timestamp: int64(e.Wall), tracedMessage: m, Queue: e.Queue, To: e.To, Count: e.Routed + e.Messages,
		Note: e.Note, User: e.User, Connection: e.Connection, Consumer: e.Consumer,
	}
}
