package migrate

import (
	"context"
	"net/http"
	"slices"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/links"
)

// Options are for the steps that end a migration.
type Options struct {
	Force    bool                       // go on although clients remain
	Confirm  func(messages int64) error // is asked before anything changes
	Progress func(left int64)
}

// Finish moves all that RabbitMQ still holds, and unlinks. It accounts for
// each queue, also when it fails. A finished migration has no account.
func (m *Migration) Finish(ctx context.Context, o Options) (account []*QueueStatus, err error) {
	all, err := m.started()
	if err != nil {
		return nil, err
	}
	vhosts := slices.DeleteFunc(slices.Clone(all), func(v string) bool { return m.states[v].Phase == links.Finished })
	if len(vhosts) > 0 {
		account, err = m.fetchTheRest(ctx, vhosts, o)
		if err != nil {
			return account, err
		}
	}
	for _, vhost := range all {
		if err := m.clearRabbit(ctx, vhost); err != nil {
			return account, err
		}
	}
	return account, nil
}

func (m *Migration) fetchTheRest(ctx context.Context, vhosts []string, o Options) ([]*QueueStatus, error) {
	d := drain{Migration: m, Options: o, vhosts: vhosts, phase: links.Finishing, source: "RabbitMQ", read: m.readRabbit}
	if err := d.check(ctx); err != nil {
		return nil, err
	}
	all, err := m.export(ctx, vhosts)
	if err != nil {
		return nil, err
	}
	if err := m.loadNewcomers(ctx, all, vhosts, o.Force); err != nil {
		return nil, err
	}
	account, err := d.run(ctx)
	if err != nil {
		return account, err
	}
	all.keep("parameters", (*definition).isLink)
	if _, err := m.load(ctx, definitions{"parameters": all["parameters"]}, false); err != nil {
		return account, err
	}
	return account, m.enter(ctx, links.Finished, vhosts)
}

// Undo sends back what Warren holds, before or after Finish, and unlinks.
func (m *Migration) Undo(ctx context.Context, o Options) ([]*QueueStatus, error) {
	vhosts, err := m.started()
	if err != nil {
		return nil, err
	}
	d := drain{Migration: m, Options: o, vhosts: vhosts, phase: links.Undoing, source: "Warren", read: m.Warren.Get}
	if err := d.check(ctx); err != nil {
		return nil, err
	}
	if err := m.stopTakenOverLinks(ctx, vhosts); err != nil {
		return nil, err
	}
	account, err := d.run(ctx)
	if err != nil {
		return account, err
	}
	for _, vhost := range vhosts {
		if err := m.deleteStreams(ctx, vhost, account); err != nil {
			return account, err
		}
		if err := m.clearRabbit(ctx, vhost); err != nil {
			return account, err
		}
		if err := m.Warren.Do(ctx, http.MethodDelete, statePath(vhost), nil, nil); err != nil && !isNotFound(err) {
			return account, err
		}
	}
	return account, nil
}

// stopTakenOverLinks deletes the shovels and upstreams that Finish has copied and RabbitMQ
// still has. They would go on bringing messages to Warren, where nobody is left to read them.
func (m *Migration) stopTakenOverLinks(ctx context.Context, vhosts []string) error {
	finished := slices.DeleteFunc(slices.Clone(vhosts), func(v string) bool { return m.states[v].Phase != links.Finished })
	if len(finished) == 0 {
		return nil
	}
	all, err := m.export(ctx, finished)
	if err != nil {
		return err
	}
	all.keep("parameters", (*definition).isLink)
	for _, p := range all["parameters"] {
		err := m.Warren.Do(ctx, http.MethodDelete, client.Path("parameters", p.Component, p.VHost, p.Name), nil, nil)
		if err != nil && !isNotFound(err) {
			return err
		}
	}
	return nil
}

// deleteStreams removes Warren's copies, to which a new start would add the same
// history again. They stay while a client is left that could add to them.
func (m *Migration) deleteStreams(ctx context.Context, vhost string, account []*QueueStatus) error {
	clients, err := readClients(ctx, m.Warren.Get, []string{vhost})
	if err != nil || len(clients) > 0 {
		return err
	}
	var copies []*QueueStatus
	var paths []string
	for _, q := range account {
		if q.VHost == vhost && q.here != nil && q.here.isStream() && q.there != nil && q.there.isStream() && q.isSettled() {
			copies, paths = append(copies, q), append(paths, client.Path("queues", vhost, q.Name))
		}
	}
	if err := deleteAll(ctx, m.Warren, vhost, paths); err != nil {
		return err
	}
	for _, q := range copies {
		q.AtWarren = 0
	}
	return nil
}
