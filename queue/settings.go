package queue

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// Unlimited is the value of a numeric setting that nothing sets.
const Unlimited = -1

// defaultDeliveryLimit is what RabbitMQ gives a quorum queue that sets none.
const defaultDeliveryLimit = 20

// normalPriority is the highest that a quorum queue does not put first.
const normalPriority = 4

// Overflow is what a full queue does with a new message.
type Overflow uint8

// The values of x-overflow.
const (
	DropHead Overflow = iota
	RejectPublish
	RejectPublishDeadLetter
)

// Settings are a queue's arguments and policies, merged.
type Settings struct {
	MessageTTL     command.Millis
	Expires        command.Millis
	AckTimeout     command.Millis
	MaxLength      int64 // ready messages only
	MaxLengthBytes int64 // their bodies only
	DeliveryLimit  int64

	DeadLetterExchange    string
	DeadLetterKey         string
	HasDeadLetterExchange bool // the default exchange has the empty name
	HasDeadLetterKey      bool
	AtLeastOnce           bool // dead letters wait until a queue takes them

	Overflow     Overflow
	MaxPriority  uint8
	TwoLevels    bool // high and normal priority, in place of MaxPriority
	SingleActive bool
	CountsShown  bool // deliveries carry x-delivery-count
}

// Sources are the tables that a queue's settings come from, already checked.
type Sources struct {
	Type                              command.QueueType
	Arguments, Policy, OperatorPolicy amqp.Table
}

// Settings merges the sources by RabbitMQ's precedence: the lowest number
// wins, and otherwise the argument.
func (from Sources) Settings() Settings {
	s := Settings{
		MessageTTL:     command.Millis(from.lowest("message-ttl")),
		Expires:        command.Millis(from.lowest("expires")),
		AckTimeout:     from.ackTimeout(),
		MaxLength:      from.lowest("max-length"),
		MaxLengthBytes: from.lowest("max-length-bytes"),
		DeliveryLimit:  from.lowest("delivery-limit"),
		MaxPriority:    uint8(max(from.lowest("max-priority"), 0)),
		Overflow:       from.overflow(),
	}
	s.DeadLetterExchange, s.HasDeadLetterExchange = from.first("dead-letter-exchange").Text()
	s.DeadLetterKey, s.HasDeadLetterKey = from.first("dead-letter-routing-key").Text()
	strategy, _ := from.first("dead-letter-strategy").Text()
	s.AtLeastOnce = strategy == "at-least-once"
	s.SingleActive, _ = from.first("single-active-consumer").Bool()

	// RabbitMQ's default limit would drop a message that has nowhere to go.
	_, limitGiven := from.first("delivery-limit").Int()
	if from.Type == command.Quorum && s.HasDeadLetterExchange && !limitGiven {
		s.DeliveryLimit = defaultDeliveryLimit
	}
	s.TwoLevels = from.Type == command.Quorum && from.first("max-priority").Kind == 0
	s.CountsShown = from.Type == command.Quorum || s.DeliveryLimit != Unlimited
	return s
}

// number is 0 for a setting that nothing sets.
func (from Sources) number(name string) int64 {
	n, _ := from.first(name).Int()
	return n
}

func (from Sources) values(name string) (values [3]amqp.Value) {
	if len(from.Arguments) > 0 {
		values[0], _ = from.Arguments.Get("x-" + name)
	}
	values[1], _ = from.OperatorPolicy.Get(name)
	values[2], _ = from.Policy.Get(name)
	return values
}

func (from Sources) first(name string) amqp.Value {
	for _, value := range from.values(name) {
		if value.Kind != 0 {
			return value
		}
	}
	return amqp.Value{}
}

func (from Sources) lowest(name string) int64 {
	lowest := int64(Unlimited)
	for _, value := range from.values(name) {
		if n, ok := value.Int(); ok && n >= 0 && (lowest == Unlimited || n < lowest) {
			lowest = n
		}
	}
	return lowest
}

func (from Sources) ackTimeout() command.Millis {
	lowest := command.Millis(Unlimited)
	for _, value := range from.values("consumer-timeout") {
		if timeout := AckTimeout(value); timeout != Unlimited && (lowest == Unlimited || timeout < lowest) {
			lowest = timeout
		}
	}
	return lowest
}

// AckTimeout reads a consumer-timeout, which counts only if it is a positive
// integer. Clients give the largest that they can to mean "never".
func AckTimeout(value amqp.Value) command.Millis {
	if millis, ok := value.Int(); ok && millis > 0 {
		return command.Millis(min(millis, MaxSpanMillis))
	}
	return Unlimited
}

func (from Sources) overflow() Overflow {
	mode, _ := from.first("overflow").Text()
	if from.Type == command.Quorum { // there, RabbitMQ lets the policy win
		from.Arguments = nil
		if byPolicy, ok := from.first("overflow").Text(); ok {
			mode = byPolicy
		}
	}
	switch mode {
	case "reject-publish":
		return RejectPublish
	case "reject-publish-dlx":
		return RejectPublishDeadLetter
	default:
		return DropHead
	}
}

// Level is the rank that the queue gives a message's priority.
func (s *Settings) Level(priority uint8) uint8 {
	if s.TwoLevels && priority > normalPriority {
		return 1
	}
	return min(priority, s.MaxPriority)
}

// Exceeded tells whether so many ready messages, of that size, are over a limit.
func (s *Settings) Exceeded(messages int, bytes int64) bool {
	return s.MaxLength != Unlimited && int64(messages) > s.MaxLength ||
		s.MaxLengthBytes != Unlimited && bytes > s.MaxLengthBytes
}

// Deadline is the last instant for a message that enters now. Its own time to
// live may be Unlimited.
func (s *Settings) Deadline(now, ttl command.Millis) command.Millis {
	if ttl == Unlimited || s.MessageTTL != Unlimited && s.MessageTTL < ttl {
		ttl = s.MessageTTL
	}
	switch ttl {
	case Unlimited:
		return 0
	case 0: // it reaches a waiting consumer or nobody
		return now - 1
	default:
		return now + ttl
	}
}
