// Package command is the language between a node's front ends and the state
// machine: commands, effects, queries and their versioned encoding. It also
// declares Broker, the interface that package cluster implements.
//
// It is pure, and may import internal/amqp, internal/mqtt and internal/wire.
package command

// NodeID names a member for as long as its data folder lives.
type NodeID string

// EpochID is the log index at which a node process opened its epoch. Entries
// of epoch 0 belong to the cluster itself.
type EpochID uint64

// ConnectionID counts from 1 within an epoch.
type ConnectionID uint64

// ChannelID counts from 1 within a connection. Unlike an AMQP channel number
// it is never reused, so a late effect cannot reach the wrong channel.
type ChannelID uint64

// DeliveryTag counts from 1 on each channel.
type DeliveryTag uint64

// Millis is a time or a span in milliseconds. Machine time starts near Unix
// time but never jumps; wall time is Unix time, for display.
type Millis int64
