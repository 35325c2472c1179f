package federation

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
	"github.com/warren-broker/warren/internal/local"
)

// localDoor leads to a vhost of this cluster.
type localDoor struct {
	service *Service
	peer    command.Peer
	client  *local.Client
}

func (s *Service) enter(ctx context.Context, uri links.URI) (*site, error) {
	if uri.User != "" {
		if err := s.config.CheckPassword(ctx, uri.User, uri.Password, netip.IPv6Loopback()); err != nil {
			return nil, err
		}
	}
	// With the watch, a call on a connection that has failed returns at once.
	client, err := local.Connect(ctx, watchedBroker{s.config.Broker, func(error) {}}, uri.VHost, uri.User)
	if err != nil {
		return nil, err
	}
	door := &localDoor{s, command.Peer{User: uri.User, VHost: uri.VHost}, client}
	return &site{door: door, uri: uri, cluster: paged.Read(s.config.Broker, command.View.Cluster).Name, isWarren: true}, nil
}

func (d *localDoor) do(ctx context.Context, commands ...command.Command) (command.Reply, error) {
	replies, err := d.client.DoAll(ctx, commands)
	if err != nil {
		return command.Reply{}, err
	}
	return replies[len(replies)-1], nil
}

func (d *localDoor) close() { d.client.Close() }

// onlyChannel is the channel of a localStream.
const onlyChannel command.ChannelID = 1

// localStream is a connection whose commands are not waited for one by one.
type localStream struct {
	session  command.Session
	commands command.Buffer
}

func (s *localStream) open(ctx context.Context, d *localDoor, effects command.Sink, first, second command.Command) (err error) {
	if err := local.CheckSize(second); err != nil {
		return err
	}
	if s.session, err = d.service.config.Broker.Attach(effects); err != nil {
		return err
	}
	s.commands.AddNoWait(0, command.OpenConnection{Peer: d.peer, Internal: true})
	s.commands.AddNoWait(onlyChannel, command.OpenChannel{Number: 1})
	s.commands.AddNoWait(onlyChannel, first)
	s.commands.Add(onlyChannel, second)
	if err = s.submit(ctx); err != nil {
		s.end(0)
	}
	return err
}

func (s *localStream) submit(ctx context.Context) error {
	if s.commands.Empty() {
		return nil
	}
	return s.session.Submit(ctx, &s.commands)
}

func (s *localStream) end(written command.DeliveryTag) {
	s.commands.Reset()
	s.commands.AddNoWait(onlyChannel, command.CloseChannel{Written: written})
	s.commands.AddNoWait(0, command.CloseConnection{})
	s.session.Post(&s.commands)
	s.session.Detach()
}

// endOfEpoch keeps only the text of its cause, which must not be mistaken for a refusal.
func endOfEpoch(cause error) error {
	return fmt.Errorf("%w (%s)", command.ErrUnavailable, fmt.Sprint(cause))
}
