package command

import "fmt"

// DeadLetterStrategy is what a queue does with a message that dies in it.
type DeadLetterStrategy uint8

// The strategies. Their order is part of the stored state.
const (
	NoDeadLetters DeadLetterStrategy = iota // the queue has no dead-letter exchange
	AtMostOnce                              // one that no queue takes is dropped
	AtLeastOnce                             // it waits
	DeadLetterStrategies
)

// String gives the label that RabbitMQ's metrics use.
func (s DeadLetterStrategy) String() string {
	return [DeadLetterStrategies]string{"disabled", "at_most_once", "at_least_once"}[s]
}

// Deaths count the messages that have died in queues, whatever then became of them.
type Deaths [QueueTypes][DeadLetterStrategies][DeathReasons]uint64

// WaitReason is why a dead letter cannot go yet.
type WaitReason string

// The reasons to wait.
const (
	ExchangeUnset   WaitReason = "exchange_unset"
	ExchangeMissing WaitReason = "exchange_missing"
	NoBinding       WaitReason = "no_binding"
	QueueFull       WaitReason = "queue_full"
	ExchangeFull    WaitReason = "exchange_full"
	MemoryShort     WaitReason = "memory_short"
)

// DeadLetterWait is what a dead letter waits for. The zero value is nothing.
type DeadLetterWait struct {
	Reason     WaitReason
	Name       string // of the exchange or the queue
	RoutingKey string // with NoBinding
}

// String says it to an operator.
func (w DeadLetterWait) String() string {
	switch w.Reason {
	case ExchangeUnset:
		return "The queue no longer has a dead-letter exchange."
	case ExchangeMissing:
		return fmt.Sprintf("The dead-letter exchange %q does not exist.", w.Name)
	case NoBinding:
		if w.Name == "" {
			return fmt.Sprintf("The default exchange has no queue %q to route to.", w.RoutingKey)
		}
		return fmt.Sprintf("The dead-letter exchange %q routes the key %q to no queue.", w.Name, w.RoutingKey)
	case QueueFull:
		return fmt.Sprintf("The queue %q is full.", w.Name)
	case ExchangeFull:
		return fmt.Sprintf("The delayed exchange %q is full.", w.Name)
	case MemoryShort:
		return "A node is low on memory, and they would go to several queues that are not being read."
	default:
		return "They are on their way."
	}
}
