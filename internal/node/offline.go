package node

import (
	"context"
	"io"
	"iter"
	"log/slog"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/metrics"
	"github.com/warren-broker/warren/internal/node/config"
)

// Survivor is what Recover would make a cluster from.
type Survivor = cluster.Survivor

// Recover makes the stopped node that these settings would run the only member of a new cluster.
func Recover(settings *config.Config, consent func(Survivor) error) error {
	name, err := chooseName(settings)
	if err != nil {
		return err
	}
	n := &node{name: name, settings: settings, logger: slog.New(slog.DiscardHandler), latencies: metrics.NewLatencies()}
	return cluster.Recover(n.clusterConfig(room{}), consent)
}

// Restore makes an empty data folder the only member of a new cluster that holds the backup.
func Restore(ctx context.Context, dataDir string, backup io.ReadSeeker) (command.ClusterInfo, error) {
	return cluster.Restore(ctx, dataDir, backup)
}

// CheckFolder names any damage in a stopped node's data folder.
func CheckFolder(dataDir string) error { return cluster.Check(dataDir) }

// CheckBackup verifies a whole backup, and describes the cluster in it.
func CheckBackup(backup io.ReadSeeker) (command.ClusterInfo, error) {
	return cluster.ReadBackup(backup)
}

// Formats names each stored or replicated format, with the newest version of it that this build knows.
func Formats() iter.Seq2[string, int] { return cluster.Versions() }
