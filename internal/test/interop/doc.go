// Package interop runs real AMQP clients against real nodes. Its tests have the
// build tag interop, and make interop installs the clients that they need.
package interop
