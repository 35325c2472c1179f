// Package queue holds one queue's order: its messages, its consumers' turns,
// its outstanding deliveries, and the settings that bound them. It also has the
// schedule of messages that wait, the window of keys seen, and the stream.
//
// It is pure. It may import internal/amqp, internal/command and internal/wire.
package queue
