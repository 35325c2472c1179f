// Package queue holds one queue's order: its messages, its consumers' turns,
// its outstanding deliveries, and the settings that bound them.
//
// It is pure. It may import internal/amqp, internal/command and internal/wire.
package queue
