package node

import (
	"context"
	"slices"

	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
)

// fewConnections is a limit that an ordinary deployment may reach.
const fewConnections = 4096

// adviseOnLogins says, once the users are known, why a login that the operator
// expects to work will not.
func (n *node) adviseOnLogins(ctx context.Context) {
	if s := n.listeners.shares; s.amqpConnections < fewConnections && s.amqpConnections == n.settings.MaxConnections {
		n.logger.Warn("the limit on open files allows few AMQP connections",
			"open_files", s.openFiles, "connections", s.amqpConnections, "fix", "raise it with 'ulimit -n' or LimitNOFILE")
	}
	var users []command.UserInfo
	for {
		changed := n.cluster.Changed()
		n.cluster.Query(func(view command.View) { users = view.Users() })
		if len(users) > 0 {
			break
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
	if slices.ContainsFunc(users, func(u command.UserInfo) bool { return u.Name != auth.Guest }) {
		return
	}
	switch {
	case n.settings.DefaultUser != auth.Guest:
		n.logger.Warn("default-user is ignored, because the cluster was founded without it",
			"fix", "add the user through the HTTP API as guest from loopback, or start with an empty data folder")
	case n.listeners.takeRemoteLogins():
		n.logger.Warn("no other host can log in: the only user is guest, who works only from loopback",
			"fix", "add a user through the HTTP API as guest from loopback, or set WARREN_DEFAULT_USER and WARREN_DEFAULT_PASSWORD and start with an empty data folder")
	}
}
