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
		if err := n.importWhenReady(ctx, files); err != nil {
			select {
			case n.failed <- fmt.Errorf("definitions-file: %w", err):
			default:
			}
			return
		}
		open()
	})
}

// importWhenReady tries for as long as the cluster is forming or away.
func (n *node) importWhenReady(ctx context.Context, files []definitionsFile) error {
	for {
		if n.cluster.Ready() == nil && n.cluster.CatchUp(ctx) == nil {
			err := n.importFiles(ctx, files)
			_, invalid := errors.AsType[*definitions.InvalidError](err)
			_, refused := errors.AsType[*amqp.Error](err)
			if err == nil || invalid || refused {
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

// importFiles starts no link before the queues of all files exist.
func (n *node) importFiles(ctx context.Context, files []definitionsFile) error {
	importer := definitions.Importer{Broker: n.cluster, Rules: machineRules, Limits: n.settings.Limits(), Hash: n.auth.Hash}
	links := make([]definitions.Links, len(files))
	for i, file := range files {
		report, waiting, err := importer.ImportTopology(ctx, file.document, definitions.Options{})
		if err != nil {
			return fmt.Errorf("%s: %w", file.name, err)
		}
		report.Log(n.logger.With("file", file.name))
		links[i] = waiting
	}
	for i, file := range files {
		if err := importer.StartLinks(ctx, links[i]); err != nil {
			return fmt.Errorf("%s: %w", file.name, err)
		}
	}
	return nil
}
