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
	"github.com/warren-broker/warren/internal/session"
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

	// byRabbitmqctl marks an export that has bindings of exclusive queues, but not
	// the queues, and that writes a global parameter's object as a list of pairs.
	byRabbitmqctl bool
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
	d := &Document{lists: map[string][]json.RawMessage{}, byRabbitmqctl: parts["rabbit_version"] != nil && parts["product_name"] == nil}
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

	// Guarded refuses a document that is valid, but likely a mistake. A node's own
	// files are taken as meant: a refusal would stop it, and a restart can undo them.
	Guarded bool
}

// Import checks the whole document against the local replica, and then applies
// it. It adds and replaces, and never deletes, so it is safe to repeat.
func (im Importer) Import(ctx context.Context, d *Document, options Options) (*Report, error) {
	report, links, err := im.ImportTopology(ctx, d, options)
	if err != nil {
		return nil, err
	}
	return report, im.StartLinks(ctx, links)
}

// Links are the shovels and upstreams of a document, checked but not yet applied.
// They come last: a link declares the queues that it misses, without their arguments.
type Links struct{ steps []step }

// StartLinks completes an import.
func (im Importer) StartLinks(ctx context.Context, links Links) error {
	return im.administer(ctx, links.steps)
}

// ImportTopology is Import without its last step, for a caller whose next document may have the queues of these links.
func (im Importer) ImportTopology(ctx context.Context, d *Document, options Options) (*Report, Links, error) {
	p := newPlan(im, d, options)
	if err := p.check(ctx); err != nil {
		return nil, Links{}, err
	}
	if options.DryRun {
		return p.report, Links{}, nil
	}
	if err := p.hashPasswords(ctx); err != nil {
		return nil, Links{}, err
	}
	if err := im.administer(ctx, p.administration); err != nil {
		return nil, Links{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(p.vhosts)) {
		if err := im.declare(ctx, name, p.vhosts[name].steps); err != nil {
			return nil, Links{}, err
		}
	}
	return p.report, Links{p.links}, nil
}

func (p *plan) hashPasswords(ctx context.Context) error {
	for i, password := range p.passwords {
		hash, algorithm, err := p.Hash(ctx, password)
		if err != nil {
			return fmt.Errorf("%s: %w", p.administration[i].entry, err)
		}
		put := p.administration[i].command.(command.PutUser)
		put.PasswordHash, put.HashingAlgorithm = hash, algorithm
		p.administration[i].command = put
	}
	return nil
}

func (im Importer) administer(ctx context.Context, steps []step) error {
	if len(steps) == 0 {
		return nil
	}
	client, err := session.Attach(im.Broker)
	if err != nil {
		return stopped(steps[0].entry, err)
	}
	return apply(ctx, client, steps)
}

func (im Importer) declare(ctx context.Context, vhost string, steps []step) error {
	if len(steps) == 0 {
		return nil
	}
	client, err := session.Connect(ctx, im.Broker, vhost, session.AsBroker())
	if err != nil {
		return stopped(steps[0].entry, err)
	}
	return apply(ctx, client, steps)
}

// apply closes the client.
func apply(ctx context.Context, client *session.Client, steps []step) error {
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
