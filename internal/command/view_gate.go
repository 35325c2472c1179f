package command

import "github.com/warren-broker/warren/internal/amqp"

// GateView is the part of View that tells what would stop a message with some headers, at a wall time.
type GateView interface {
	// Gate tells whether an exchange would hold it, or drop it as a repeat.
	Gate(vhost, exchange string, headers amqp.Table, wall Millis) (delay Millis, repeat bool)

	// Repeats tells whether a queue would drop it as a repeat.
	Repeats(vhost, queue string, headers amqp.Table, wall Millis) bool

	// Full tells whether a queue would refuse even a message of one byte.
	Full(vhost, queue string) bool
}
