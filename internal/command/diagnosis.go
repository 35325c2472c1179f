package command

import "github.com/warren-broker/warren/internal/amqp"

// DiagnosisView is the part of a View that tells what is going on.
type DiagnosisView interface {
	// Audit lists the records with a higher ID, oldest first.
	Audit(after uint64) []AuditRecord

	// Inflows lists where a queue's messages have come from in the last five to ten minutes.
	Inflows(vhost, queue string) []Inflow

	// Backlogs looks at at most so many queues, and lists those whose messages
	// wait for a consumer. It leaves out streams, the queues of MQTT sessions, and
	// unread queues that dead-letter what expires. The next cursor is "" at the end.
	Backlogs(vhost, from string, most int) (backlogs []Backlog, next string)

	// Follow makes this replica fill a tap until Unfollow. A replica that
	// installs a snapshot forgets its taps, so repeat the call with each read.
	Follow(tap *Tap)
	Unfollow(tap *Tap)

	// ForecastPolicy tells what putting a policy would do to at most so many
	// queues. One without a Definition stands for its deletion. The next cursor
	// is "" at the end.
	ForecastPolicy(p Policy, from string, most int) (forecasts []Forecast, next string, err *amqp.Error)

	// ForecastArguments tells what a change of arguments would do to its queue.
	ForecastArguments(vhost string, change SetArguments) (Forecast, *amqp.Error)

	// PoliciesOfNewQueue gives the definitions that a queue would get if it were declared now.
	PoliciesOfNewQueue(vhost, queue string, kind QueueType) (policy, operatorPolicy amqp.Table)

	// Taken lists a queue's messages that are unacked, or wait for a retry.
	Taken(vhost, queue string) []Message
}

// Backlog is a queue that has ready messages.
type Backlog struct {
	VHost, Queue     string
	Ready, Consumers int
	OldestAt         Millis // as in QueueInfo
}

// Forecast is what a change would do to one queue.
type Forecast struct {
	Queue         string
	Messages      int64  // that it holds
	Before, After string // the names of its policies of the changed kind

	// Excess counts the messages that the new limits would push out. It may
	// take long, so pin the bodies before the Query and call it afterwards.
	Excess func() (int64, error)

	Discards     int64  // waiting dead letters that it would no longer keep
	DeadLetters  bool   // the excess would go to a dead-letter exchange
	Refuses      bool   // the queue would be full, and turn publishes away
	ExpiresAfter Millis // it has no consumer, and a new expiry would delete it; or 0
}

// Source is one origin of a queue's messages. Publishers that share all of it count as one.
type Source struct {
	Exchange           string
	User, Host, Client string // of a publisher; Client is what it calls itself
	DeadLettersOf      string // a queue
}

// Inflow is what has come to a queue from one source, as this replica has seen it.
type Inflow struct {
	Source
	Connection string // the name of the latest
	Meter
}

// meterSpan is half of the longest time that a Meter's rate covers.
const meterSpan Millis = 5000

// Meter counts events by wall time. It is no part of the state, so it starts
// again when its replica does.
type Meter struct {
	Total uint64
	Last  Millis // of the latest event

	since             Millis
	current, previous uint32
}

// Add counts events.
func (m *Meter) Add(wall Millis, events uint32) {
	if wall-m.since >= meterSpan || wall < m.since {
		m.advance(wall)
	}
	m.current += events
	m.Total += uint64(events)
	m.Last = wall
}

func (m *Meter) advance(wall Millis) {
	start := wall - wall%meterSpan
	m.previous = 0
	if start-m.since == meterSpan {
		m.previous = m.current
	}
	m.since, m.current = start, 0
}

// Rate is in events a second, over the last five to ten seconds.
func (m *Meter) Rate(wall Millis) float64 {
	now := *m
	now.Add(max(wall, m.Last), 0)
	return float64(now.previous+now.current) * 1000 / float64(meterSpan+now.Last-now.since)
}
