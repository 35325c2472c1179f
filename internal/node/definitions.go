package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/manage/definitions"
)

const importRetryPause = 100 * time.Millisecond

// afterImport calls open once the files, if any, are in the cluster, so that
// no client arrives before its user or queue. A fault in one stops the node.
func (n *node) afterImport(ctx context.Context, files []definitionsFile, open func()) {
	if len(files) == 0 {
		open()
		return
	}
	n.tasks.Go(func() {
		for _, file := range files {
			if err := n.importDefinitions(ctx, file); err != nil {
				select {
				case n.failed <- fmt.Errorf("definitions-file: %s: %w", file.name, err):
				default:
				}
				return
			}
		}
		open()
	})
}

// importDefinitions tries for as long as the cluster is forming or away.
func (n *node) importDefinitions(ctx context.Context, file definitionsFile) error {
	importer := definitions.Importer{Broker: n.cluster, Rules: machineRules, Limits: n.settings.Limits(), Hash: n.auth.Hash}
	for {
		if n.cluster.Ready() == nil && n.cluster.CatchUp(ctx) == nil {
			report, err := importer.Import(ctx, file.document, definitions.Options{})
			if err == nil {
				report.Log(n.logger.With("file", file.name))
				return nil
			}
			_, invalid := errors.AsType[*definitions.InvalidError](err)
			if _, refused := errors.AsType[*amqp.Error](err); invalid || refused {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(importRetryPause):
		}
	}
}
