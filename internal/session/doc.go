// Package session is one client's life in the cluster, whatever it speaks. It
// turns calls into commands for the log, and the machine's effects into events.
//
// The machine owns the state of connections and channels. Calls go through the
// log and are answered by events, so answers keep their order and no call
// waits for its own. A Session starts no goroutine, and is used by two:
//
//   - The reader opens it, calls the methods of its Channels, calls Flush
//     before it waits for more input, and closes it.
//   - The writer calls Run, which hands each Event to a Writer.
//
// A method belongs to the reader unless it says otherwise.
//
// Client, Publisher and Consumer wrap a Session for code inside the node.
//
// It may import internal/amqp, internal/command and internal/wire.
package session
