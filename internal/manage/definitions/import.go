package definitions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/local"
)

// MaxDocumentBytes bounds a document.
const MaxDocumentBytes = 128 << 20

// batchSize is how many commands an import has in flight, so that it leaves
// room in each log entry for traffic.
const batchSize = 500

// Document is a parsed file of definitions, whose entries are not yet checked.
type Document struct {
	lists   map[string][]json.RawMessage
	unknown []string
}

// headings describe the export itself.
var headings = []string{
	"rabbit_version", "rabbitmq_version", "product_name", "product_version",
	"rabbitmq_definition_format", "original_cluster_name", "original_vhost_name", "explanation",
}

// Parse reads a document. Its error is an *InvalidError.
func Parse(data []byte) (*Document, error) {
	var parts map[string]json.RawMessage
	if err := jsontable.Decode(data, &parts); err != nil {
		return nil, &InvalidError{Note{"the document", err.Error()}}
	}
	d := &Document{lists: map[string][]json.RawMessage{}}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if !slices.ContainsFunc(sections, func(s section) bool { return s.name == name }) {
			if !slices.Contains(headings, name) {
				d.unknown = append(d.unknown, name)
			}
			continue
		}
		var entries []json.RawMessage
		if err := json.Unmarshal(parts[name], &entries); err != nil {
			return nil, &InvalidError{Note{name, jsontable.Reword(err).Error()}}
		}
		d.lists[name] = entries
	}
	return d, nil
}

// Importer applies documents to a cluster.
type Importer struct {
	Broker command.Broker
	Rules  Rules
	Limits command.Limits
	Hash   func(ctx context.Context, password string) (hash []byte, algorithm string, err error)
}

// Options narrow an import.
type Options struct {
	VHost  string // if set, every entry goes there, and lists of the whole cluster are ignored
	DryRun bool
}

// Import checks the whole document against the local replica, and then applies
// it. It adds and replaces, and never deletes, so it is safe to repeat.
func (im Importer) Import(ctx context.Context, d *Document, options Options) (*Report, error) {
	p := newPlan(im, options)
	if err := p.check(ctx, d); err != nil {
		return nil, err
	}
	if options.DryRun {
		return p.report, nil
	}
	for i, password := range p.passwords {
		put := p.administration[i].command.(command.PutUser)
		var err error
		if put.PasswordHash, put.HashingAlgorithm, err = im.Hash(ctx, password); err != nil {
			return nil, fmt.Errorf("%s: %w", p.administration[i].entry, err)
		}
		p.administration[i].command = put
	}
	client, err := local.Attach(im.Broker)
	if err != nil {
		return nil, err
	}
	if err := apply(ctx, client, p.administration); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(p.vhosts)) {
		steps := p.vhosts[name].steps
		if len(steps) == 0 {
			continue
		}
		if client, err = local.Connect(ctx, im.Broker, name, ""); err != nil {
			return nil, stopped(steps[0].entry, err)
		}
		if err := apply(ctx, client, steps); err != nil {
			return nil, err
		}
	}
	return p.report, nil
}

// apply closes the client.
func apply(ctx context.Context, client *local.Client, steps []step) error {
	defer client.Close()
	for batch := range slices.Chunk(steps, batchSize) {
		commands := make([]command.Command, len(batch))
		for i := range batch {
			commands[i] = batch[i].command
		}
		if replies, err := client.DoAll(ctx, commands); err != nil {
			return stopped(batch[min(len(replies), len(batch)-1)].entry, err)
		}
	}
	return nil
}

// stopped reports a failure after the check: the cluster changed meanwhile, or went away.
func stopped(at entry, err error) error {
	const note = "the import stopped part of the way, and can be repeated"
	if refusal, ok := errors.AsType[*amqp.Error](err); ok {
		return amqp.ChannelError(amqp.PreconditionFailed, "%s: %s; %s", at, refusal.Text, note)
	}
	return fmt.Errorf("%s: %w; %s", at, err, note)
}
