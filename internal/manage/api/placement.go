package api

import (
	"net/http"

	"github.com/warren-broker/warren/internal/command"
)

// placementRoutes are RabbitMQ's for the leaders and replicas of single queues and vhosts. Here all
// live on every node and share one leader, so they are balanced and started whenever the node serves.
var placementRoutes = []route{
	{"POST", "rebalance/queues", administrator, (*request).rebalance},
	{"POST", "vhosts/{vhost}/start/{node}", administrator, (*request).startVHost},
	{"GET", "healthchecks/node", monitoring, (*request).checkReady},
	{"GET", "health/checks/metadata-store/initialized", management, (*request).checkReady},
	{"GET", "health/checks/metadata-store/initialized/with-data", management, (*request).checkReady},
	{"GET", "health/checks/quorum-queues-without-elected-leaders/all-vhosts", management, (*request).checkReady},
	{"GET", "health/checks/quorum-queues-without-elected-leaders/all-vhosts/pattern/{pattern}", management, (*request).checkReady},
	{"GET", "health/checks/quorum-queues-without-elected-leaders/vhost/{vhost}", management, (*request).checkReady},
	{"GET", "health/checks/quorum-queues-without-elected-leaders/vhost/{vhost}/pattern/{pattern}", management, (*request).checkReady},
}

func (r *request) rebalance() error { return r.applied(command.Reply{}, r.decodeNothing()) }

func (r *request) startVHost() error {
	if err := r.decodeNothing(); err != nil {
		return err
	}
	member, err := r.pathMember()
	if err != nil {
		return err
	}
	if !member.Running {
		return badRequest("node %s is not running", member.Name)
	}
	return r.done(http.StatusNoContent)
}
