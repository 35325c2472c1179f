package command

import "github.com/warren-broker/warren/internal/amqp"

// Explanation is the way that the machine's router would take with a message.
type Explanation struct {
	Err       *amqp.Error // a missing exchange, or a malformed CC or BCC
	Keys      [][]byte    // the routing key, then those of CC and BCC
	Routed    bool        // as a publish would say: one that is held, or is a repeat, is not returned
	Exchanges []ExchangeVisit
	Queues    []QueueVisit // each once
}

// ExchangeVisit is what one exchange does with the message.
type ExchangeVisit struct {
	Exchange ExchangeInfo
	Headers  amqp.Table // as it routes by them: a delay changes x-delay
	Repeat   bool       // it drops the message
	Delay    Millis     // it holds the message, and routes it as below afterwards
	Released bool       // the message comes here after a delay elsewhere

	// Matched has each destination that a binding leads the message to.
	Matched       []Destination
	AlternateUsed bool
}

// Destination is the far end of a binding.
type Destination struct {
	Name       string
	IsExchange bool
}

// QueueVisit is what a queue that the message reaches does with it.
type QueueVisit struct {
	Name   string
	Repeat bool // it drops the message
	Full   bool // it would refuse even a body of one byte
}
