// Package conformance tests what AMQP clients see of real nodes: inputs that
// have broken other brokers, limits, permissions, TLS, alarms and slow clients.
package conformance
