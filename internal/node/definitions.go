package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/definitions"
)

const importRetryPause = 100 * time.Millisecond

// readDefinitions returns nil if no file is named.
func readDefinitions(name string) (*definitions.Document, error) {
	if name == "" {
		return nil, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("definitions-file: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, definitions.MaxDocumentBytes+1))
	if err != nil {
		return nil, fmt.Errorf("definitions-file: %w", err)
	}
	if len(data) > definitions.MaxDocumentBytes {
		return nil, fmt.Errorf("definitions-file: %s is larger than the limit of %d bytes", name, definitions.MaxDocumentBytes)
	}
	document, err := definitions.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("definitions-file: %s: %w", name, err)
	}
	return document, nil
}

// afterImport calls open once the document, if any, is in the cluster, so that
// no client arrives before its user or queue. A fault in it stops the node.
func (n *node) afterImport(ctx context.Context, document *definitions.Document, open func()) {
	if document == nil {
		open()
		return
	}
	n.tasks.Go(func() {
		err := n.importDefinitions(ctx, document)
		if err == nil {
			open()
			return
		}
		select {
		case n.failed <- fmt.Errorf("definitions-file: %s: %w", n.settings.DefinitionsFile, err):
		default:
		}
	})
}

// importDefinitions tries for as long as the cluster is forming or away.
func (n *node) importDefinitions(ctx context.Context, document *definitions.Document) error {
	importer := definitions.Importer{Broker: n.cluster, Rules: machineRules, Limits: n.settings.Limits(), Hash: n.auth.Hash}
	for {
		if n.cluster.Ready() == nil && n.cluster.CatchUp(ctx) == nil {
			report, err := importer.Import(ctx, document, definitions.Options{})
			if err == nil {
				report.Log(n.logger.With("file", n.settings.DefinitionsFile))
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
