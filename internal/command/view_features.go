package command

import "github.com/warren-broker/warren/internal/amqp"

// ExtensionCounts are running totals.
type ExtensionCounts struct {
	Delayed      uint64 // messages that an exchange took to hold
	Retried      uint64 // requeues that had to wait
	Deduplicated uint64 // repeats dropped
	Redriven     uint64 // messages moved out
}

// ClusterExtensions is the part of ClusterInfo about delays, retries, repeats and redrives.
type ClusterExtensions struct {
	Held, Retrying int64 // now, in exchanges and in queues
	Totals         ExtensionCounts
}

// WindowInfo describes the deduplication of a queue or an exchange.
type WindowInfo struct {
	Size        int64  // 0 if it is off
	TTL         Millis // 0 for none
	WhileQueued bool   // each key goes with its message, and Size is no bound
	Keys        int64  // held now; one whose time is over goes when a new one comes
}

// QueueExtensions is the same part of QueueInfo.
type QueueExtensions struct {
	Window                  WindowInfo
	FirstOffset, NextOffset uint64 // of a stream; equal while it is empty
	Redrive                 RedriveInfo
	FormerArguments         []amqp.Table // that a declare may still give, the original first
	Totals                  ExtensionCounts
}

// ExchangeExtensions is the same part of ExchangeInfo.
type ExchangeExtensions struct {
	Held, HeldBytes int64 // delayed messages
	Window          WindowInfo
	Totals          ExtensionCounts
}
