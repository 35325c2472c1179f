package node

import (
	"log/slog"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/internal/manage/metrics"
	"github.com/warren-broker/warren/internal/node/config"
)

// Recover is cluster.Recover for the node that these settings would run.
func Recover(settings *config.Config, consent func(cluster.Survivor) error) (err error) {
	n := &node{settings: settings, logger: slog.New(slog.DiscardHandler), latencies: metrics.NewLatencies()}
	if n.name, err = chooseName(settings); err != nil {
		return err
	}
	return cluster.Recover(n.clusterConfig(room{}), consent)
}
