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
	MessageTTL    command.Millis
	Expires       command.Millis
	AckTimeout    command.Millis
	LengthLimit   // of ready messages
	DeliveryLimit int64

	DeadLetterExchange      string
	DeadLetterKey           string
	HasDeadLetterExchange   bool // the default exchange has the empty name
	HasDeadLetterKey        bool
	AtLeastOnce, AtMostOnce bool // the strategy, if one is given
	DefaultDeliveryLimit    bool // nobody has asked for DeliveryLimit

	Overflow     Overflow
	MaxPriority  uint8
	TwoLevels    bool // high and normal priority, in place of MaxPriority
	SingleActive bool
	CountsShown  bool // deliveries carry x-delivery-count
}

// Settings merges the sources.
func (from Sources) Settings() Settings {
	s := Settings{
		MessageTTL:    command.Millis(from.limit("message-ttl")),
		Expires:       command.Millis(from.limit("expires")),
		AckTimeout:    command.Millis(from.limit("consumer-timeout")),
		LengthLimit:   from.lengthLimit(),
		DeliveryLimit: from.limit("delivery-limit"),
		MaxPriority:   uint8(max(from.limit("max-priority"), 0)),
		Overflow:      from.overflow(),
	}
	s.DeadLetterExchange, s.HasDeadLetterExchange = from.Value("dead-letter-exchange").Text()
	s.DeadLetterKey, s.HasDeadLetterKey = from.Value("dead-letter-routing-key").Text()
	strategy, _ := from.Value("dead-letter-strategy").Text()
	s.AtLeastOnce, s.AtMostOnce = strategy == "at-least-once", strategy == "at-most-once"
	s.SingleActive, _ = from.Value("single-active-consumer").Bool()

	// RabbitMQ's default limit would drop a message that has nowhere to go.
	if from.Type == command.Quorum && s.HasDeadLetterExchange && !from.givesDeliveryLimit() {
		s.DeliveryLimit, s.DefaultDeliveryLimit = defaultDeliveryLimit, true
	}
	s.TwoLevels = from.Type == command.Quorum && from.Value("max-priority").Kind == 0
	s.CountsShown = from.Type == command.Quorum || s.DeliveryLimit != Unlimited
	return s
}

// givesDeliveryLimit lets an argument that is no integer hide the policies' limit from the default.
func (from Sources) givesDeliveryLimit() bool {
	value, isArgument := from.Arguments.Get("x-delivery-limit")
	if !isArgument {
		value = from.Value("delivery-limit")
	}
	_, isInteger := value.Int()
	return isInteger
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
	switch mode, _ := from.Value("overflow").Text(); mode {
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

// LengthLimit bounds a number of messages, and the size of their bodies.
type LengthLimit struct{ MaxLength, MaxLengthBytes int64 }

func (from Sources) lengthLimit() LengthLimit {
	return LengthLimit{from.limit("max-length"), from.limit("max-length-bytes")}
}

// Exceeded tells whether so many messages, of that size, are over the limit.
func (l *LengthLimit) Exceeded(messages int, bytes int64) bool {
	return l != nil && (l.MaxLength != Unlimited && int64(messages) > l.MaxLength || l.MaxLengthBytes != Unlimited && bytes > l.MaxLengthBytes)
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
