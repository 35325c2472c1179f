package node

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/warren-broker/warren/internal/node/config"
	"github.com/warren-broker/warren/transport"
)

const (
	// reservedFiles cover the store's open files and the other nodes' sockets.
	reservedFiles = 320
	minOpenFiles  = 512

	maxHTTPSockets = 4096
)

// shares divide the limit on open files between the ports. A node stops if it
// cannot open a file of its log, so clients must never take the last one.
type shares struct {
	openFiles       int
	httpSockets     int // for each of the HTTP and HTTPS ports
	metricsSockets  int
	amqpConnections int
}

func shareOpenFiles(settings *config.Config) (shares, error) {
	var limit unix.Rlimit // Go has raised it as far as it may
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return shares{}, fmt.Errorf("read the limit on open files: %w", err)
	}
	s := shares{openFiles: int(min(limit.Cur, 1<<30))}
	if s.openFiles < minOpenFiles {
		return shares{}, fmt.Errorf("the limit on open files is %d, and a node needs %d: raise it with 'ulimit -n' or LimitNOFILE", s.openFiles, minOpenFiles)
	}
	free := s.openFiles - reservedFiles - s.openFiles/32 // that part is for links to other brokers
	httpPorts := 1
	if settings.HTTPAddr != "" && settings.HTTPSAddr != "" {
		httpPorts = 2
	}
	s.httpSockets = min(free/3/httpPorts, maxHTTPSockets)
	s.metricsSockets = min(free/16, maxHTTPSockets)
	s.amqpConnections = transport.ConnectionsWithin(free - httpPorts*s.httpSockets - s.metricsSockets)
	return s, nil
}
