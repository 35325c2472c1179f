// Package amqp is the AMQP 0-9-1 wire codec, with RabbitMQ's extensions and
// errata: frames, methods, message properties, field tables and reply codes.
//
// It works on byte slices and does no I/O. Decoded tables, values and
// properties point into their input. It imports only the pure parts of the
// standard library, so every other package may import it.
package amqp
