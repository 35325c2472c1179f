// Package transport serves AMQP 0-9-1: it turns clients' frames into commands,
// and the state machine's effects into frames.
//
// The machine owns the state of channels. Methods go through the log and are
// answered from their effects, so replies keep their order and nothing here
// waits for one. A connection has two goroutines. Its reader parses frames and
// submits commands, and its writer drains the outbox that effects fill.
//
// It may import internal/amqp and internal/command.
package transport
