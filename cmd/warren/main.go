// Warren is a replicated message broker for AMQP 0-9-1 clients.
package main

import (
	"os"

	"github.com/warren-broker/warren/internal/cli/server"
)

func main() { os.Exit(server.Main()) }
