package federation

import (
	"context"
	"errors"
	"net/netip"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
	"github.com/warren-broker/warren/internal/session"
)

var errUnknownMaker = errors.New("this URI has no login, and was set before the upgrade, perhaps by a policymaker who may not do what it does: " +
	"check the shovel, the upstream or the upstream set, and set it again")

// localEndpoint leads to a vhost of this cluster.
type localEndpoint struct {
	service *Service
	vhost   string
	who     session.Principal
	client  *session.Client
}

func (s *Service) enter(ctx context.Context, uri links.URI) (*site, error) {
	who, err := s.principal(ctx, uri)
	if err != nil {
		return nil, err
	}
	client, err := session.Connect(ctx, s.config.Broker, uri.VHost, who)
	if err != nil {
		return nil, err
	}
	return &site{endpoint: &localEndpoint{s, uri.VHost, who, client}, uri: uri, cluster: s.cluster().Name, isWarren: true}, nil
}

func (s *Service) principal(ctx context.Context, uri links.URI) (session.Principal, error) {
	switch {
	case uri.User != "":
		return session.AsUser(uri.User), s.config.CheckPassword(ctx, uri.User, uri.Password, netip.IPv6Loopback())
	case uri.Maker == command.UnknownMaker:
		return session.Principal{}, errUnknownMaker
	case uri.Maker != "":
		return session.AsUser(uri.Maker), nil
	default:
		return session.AsBroker(), nil
	}
}

func (e *localEndpoint) do(ctx context.Context, commands ...command.Command) (command.Reply, error) {
	replies, err := e.client.DoAll(ctx, commands)
	if err != nil {
		return command.Reply{}, err
	}
	return replies[len(replies)-1], nil
}

func (e *localEndpoint) close() { e.client.Close() }
