package api

import (
	"errors"
	"net/http"
	"net/netip"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

// loginReport says why a login is refused, or what it grants.
type loginReport struct {
	Accepted bool           `json:"accepted"`
	Reason   string         `json:"reason,omitempty"`
	Sources  []sourceReport `json:"sources"`

	Name        string        `json:"name,omitempty"`
	Source      auth.Source   `json:"source,omitempty"`
	ExpiresAt   time.Time     `json:"expires_at,omitzero"`
	Tags        []string      `json:"tags"`
	Scopes      []string      `json:"scopes"`
	Permissions []grantReport `json:"permissions"`
}

type sourceReport struct {
	Source auth.Source `json:"source"`
	Answer string      `json:"answer"`
}

// grantReport has the patterns that the machine would apply in a vhost that exists.
type grantReport struct {
	VHost      string `json:"vhost"`
	Access     string `json:"access"`
	Name       string `json:"name"`
	RoutingKey string `json:"routing_key,omitempty"`
}

// checkLogin tries a login as if it came from this node's own host.
func (r *request) checkLogin() error {
	var login struct{ Username, Password string }
	if err := r.decodeOnly(&login, "username", "password"); err != nil {
		return err
	}
	ctx, cancel := r.bounded()
	defer cancel()
	who, attempts, err := r.Auth.Explain(ctx, login.Username, login.Password, netip.IPv6Loopback())
	report := loginReport{Accepted: err == nil, Sources: []sourceReport{}, Tags: []string{}, Scopes: []string{}, Permissions: []grantReport{}}
	for _, attempt := range attempts {
		report.Sources = append(report.Sources, sourceReport{attempt.Source, describeAnswer(attempt.Err)})
	}
	if err != nil {
		report.Reason = describeAnswer(err)
		return r.send(http.StatusOK, report)
	}
	report.Name, report.Source, report.ExpiresAt = who.Name, who.Source, who.ExpiresAt.UTC()
	report.Tags = append(report.Tags, who.Tags...)
	for _, scope := range who.Scopes {
		report.Scopes = append(report.Scopes, scope.String())
	}
	for _, vhost := range paged.Read(r.Broker, command.View.VHosts) {
		for _, g := range r.grantsOf(who, vhost.Name) {
			report.Permissions = append(report.Permissions, grantReport{vhost.Name, g.Access.String(), g.Name, g.RoutingKey})
		}
	}
	return r.send(http.StatusOK, report)
}

func describeAnswer(err error) string {
	if err == nil {
		return "accepted"
	}
	if refusal, ok := errors.AsType[*amqp.Error](err); ok {
		return refusal.Text
	}
	if outage, ok := errors.AsType[*auth.Outage](err); ok {
		return "not available: " + outage.Cause.Error()
	}
	return err.Error()
}
