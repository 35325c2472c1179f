package api

import (
	"fmt"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

var capacityRoutes = []route{
	{"GET", "health/checks/below-node-connection-limit", management, (*request).checkConnectionLimit},
	{"GET", "health/checks/reached-target-cluster-size", management, (*request).checkClusterSize},
}

func (r *request) checkConnectionLimit() error {
	if r.Sockets() >= r.MaxConnections {
		return r.unhealthy("node connection limit is reached", details{"limit": r.MaxConnections})
	}
	return r.healthy(details{})
}

// checkClusterSize expects every member to run, and as many as a resize has asked for.
func (r *request) checkClusterSize() error {
	members, err := r.members()
	if err != nil {
		return err
	}
	running := 0
	for _, m := range members {
		if m.Running {
			running++
		}
	}
	target := max(len(members), paged.Read(r.Broker, command.View.Cluster).Size)
	if running < target {
		return r.unhealthy(fmt.Sprintf("%d of %d nodes are running", running, target), details{})
	}
	return r.healthy(details{})
}
