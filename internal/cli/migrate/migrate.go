// Package migrate takes the steps of a move from RabbitMQ, through the HTTP APIs
// of both brokers. It moves no message itself: it sets a parameter in each vhost,
// from which Warren's nodes derive their links. So any step can be repeated.
//
// It may import internal/cli/client and internal/links.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/links"
)

// Migration is a move of some vhosts.
type Migration struct {
	Warren, Rabbit *client.Client
	Named          []string // the vhosts; none for all
	AMQP           string   // RabbitMQ's URI as the nodes reach it; empty for the one in use, or that of its listener
	KeepLogin      bool     // the links use the URI's login, and not one that is made for them

	overview overview
	states   map[string]state // by vhost

	bounds map[string]map[string]links.Bound // for an undo, by vhost and queue
}

type overview struct {
	Product   string `json:"product_name"`
	Version   string `json:"rabbitmq_version"`
	Cluster   string `json:"cluster_name"`
	Listeners []struct {
		Protocol string
		Port     int
	}
}

// state is the value of a vhost's parameter.
type state struct {
	Phase string `json:"phase"`
	From  string `json:"from"` // RabbitMQ's cluster name
	URI   string `json:"uri,omitempty"`

	Bounds map[string]links.Bound `json:"bounds,omitempty"` // by queue
}

// Open checks that each broker is what it should be, and reads the state.
func (m *Migration) Open(ctx context.Context) error {
	var here overview
	if err := m.Warren.Get(ctx, "overview", &here); err != nil {
		return err
	}
	if here.Product != "Warren" {
		return fmt.Errorf("%s is not Warren: --url names the cluster to move to, and --from names RabbitMQ", m.Warren.URL)
	}
	if err := m.askRabbit(ctx, http.MethodGet, "overview", nil, &m.overview); err != nil {
		return err
	}
	if m.overview.Product == "Warren" {
		return fmt.Errorf("--from must name RabbitMQ, and %s is Warren", m.Rabbit.URL)
	}
	return m.readStates(ctx)
}

func (m *Migration) readStates(ctx context.Context) error {
	var parameters []struct {
		VHost, Name string
		Value       state
	}
	if err := m.Warren.Get(ctx, client.Path("parameters", links.MigrationComponent), &parameters); err != nil {
		return err
	}
	m.states, m.bounds = map[string]state{}, map[string]map[string]links.Bound{}
	for _, p := range parameters {
		if p.Name == links.MigrationName && (len(m.Named) == 0 || slices.Contains(m.Named, p.VHost)) {
			m.states[p.VHost] = p.Value
		}
	}
	return nil
}

// askRabbit says which broker has failed, and leaves out advice about Warren's flags.
func (m *Migration) askRabbit(ctx context.Context, method, path string, in, out any) error {
	err := m.Rabbit.Do(ctx, method, path, in, out)
	if lost, ok := errors.AsType[*client.NetworkError](err); ok {
		return fmt.Errorf("no answer from RabbitMQ at %s: %w (--from is the URL of its management plugin)", lost.URL, lost.Err)
	}
	refusal, ok := errors.AsType[*client.Error](err)
	if ok && refusal.Status == http.StatusUnauthorized {
		refusal.Reason = fmt.Sprintf("the user %q was refused: --from needs the login of an administrator", m.Rabbit.User)
	}
	if err != nil {
		return fmt.Errorf("RabbitMQ: %w", err)
	}
	return nil
}

func isNotFound(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Status == http.StatusNotFound
}

// offered are the chosen vhosts of RabbitMQ.
func (m *Migration) offered(ctx context.Context) (vhosts []string, err error) {
	var all []struct{ Name string }
	if err := m.askRabbit(ctx, http.MethodGet, "vhosts", nil, &all); err != nil {
		return nil, err
	}
	for _, v := range all {
		vhosts = append(vhosts, v.Name)
	}
	for _, name := range m.Named {
		if !slices.Contains(vhosts, name) {
			return nil, &client.Error{Status: http.StatusNotFound, Reason: fmt.Sprintf("RabbitMQ has no vhost %q", name)}
		}
	}
	if len(m.Named) > 0 {
		vhosts = m.Named
	}
	return slices.Compact(slices.Sorted(slices.Values(vhosts))), nil
}

// ErrNotStarted means that no chosen vhost has a migration.
var ErrNotStarted = errors.New(`no migration is under way: "warren migrate start" begins one`)

// started are the chosen vhosts that have a migration from this RabbitMQ.
func (m *Migration) started() ([]string, error) {
	if len(m.states) == 0 {
		return nil, ErrNotStarted
	}
	for _, name := range m.Named {
		if _, found := m.states[name]; !found {
			return nil, refuse("the vhost %q has no migration", name)
		}
	}
	vhosts := slices.Sorted(maps.Keys(m.states))
	return vhosts, m.checkSource(vhosts)
}

// checkSource keeps a mistyped --from from reporting on, or sending messages to, another RabbitMQ.
func (m *Migration) checkSource(vhosts []string) error {
	for _, vhost := range vhosts {
		if s, found := m.states[vhost]; found && s.From != m.overview.Cluster {
			return refuse("the vhost %q is moving from the cluster %q, and --from leads to %q", vhost, s.From, m.overview.Cluster)
		}
	}
	return nil
}

// Refusal is a step that was not taken, or not completed, for a reason that the operator can mend.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

func refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

func statePath(vhost string) string {
	return client.Path("parameters", links.MigrationComponent, vhost, links.MigrationName)
}

// enter puts vhosts into a phase.
func (m *Migration) enter(ctx context.Context, phase string, vhosts []string) (err error) {
	for _, vhost := range vhosts {
		next := state{Phase: phase, From: m.overview.Cluster, Bounds: maps.Clone(m.bounds[vhost])}
		if phase != links.Finished {
			next.URI, err = m.admitLinks(ctx, vhost)
			if err != nil {
				return err
			}
		}
		if err := m.putState(ctx, vhost, next); err != nil {
			return err
		}
	}
	return nil
}

func (m *Migration) putState(ctx context.Context, vhost string, next state) error {
	if err := m.Warren.Do(ctx, http.MethodPut, statePath(vhost), map[string]state{"value": next}, nil); err != nil {
		return err
	}
	m.states[vhost] = next
	return nil
}
