package command

// TraceExchange gets a copy of each publish and delivery of a vhost that has Tracing.
const TraceExchange = "amq.rabbitmq.trace"

// MaxTapEvents is how many events a tap holds between two reads.
const MaxTapEvents = 16 << 10

// Tap gathers what happens to one vhost's messages. It is local to a replica,
// and may be read and emptied only during a Query. Its messages stay readable
// under a pin that was taken before they were added.
type Tap struct {
	VHost  string
	Events []TraceEvent
	Missed int // events that found it full
}

// TraceStep is a step in a message's life.
type TraceStep string

// The steps. Those that route a message name its next queues.
const (
	StepPublish    TraceStep = "publish"
	StepRelease    TraceStep = "release" // its delay is over
	StepDeliver    TraceStep = "deliver"
	StepAck        TraceStep = "ack"
	StepRequeue    TraceStep = "requeue"
	StepDie        TraceStep = "die" // it is to be dead-lettered
	StepDeadLetter TraceStep = "dead-letter"
	StepRedrive    TraceStep = "redrive"
	StepDrop       TraceStep = "drop"
)

// TraceEvent is one step of one message, or the drop of all that a queue held.
type TraceEvent struct {
	Step     TraceStep
	Wall     Millis
	Message  Message
	Messages int // in place of Message, for a purge or a deletion

	Queue  string   // where it happened
	To     []string // the first of the queues that it was routed to
	Routed int      // how many there are
	Note   string   // such as the reason for a drop

	User, Connection, Consumer string
}
