package node

import (
	"context"
	"crypto/x509"
	"net/netip"

	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/manage/rates"
	"github.com/warren-broker/warren/transport"
	"github.com/warren-broker/warren/transport/amqp091"
	"github.com/warren-broker/warren/transport/amqp10"
	"github.com/warren-broker/warren/transport/mqtt"
	"github.com/warren-broker/warren/transport/stomp"
)

// countedAuth counts logins by their protocol.
type countedAuth struct {
	*auth.Authenticator
	logins *rates.Logins
}

func (a countedAuth) count(ctx context.Context) *rates.LoginCount {
	switch transport.ProtocolOf(ctx) {
	case amqp091.Protocol.Name:
		return &a.logins.AMQP
	case amqp10.Protocol.Name:
		return &a.logins.AMQP10
	case mqtt.Name:
		return &a.logins.MQTT
	case stomp.Protocol.Name, stomp.WebProtocol.Name:
		return &a.logins.STOMP
	default:
		return &a.logins.HTTP
	}
}

func (a countedAuth) Token(ctx context.Context, token string) (auth.Identity, error) {
	who, err := a.Authenticator.Token(ctx, token)
	a.count(ctx).Record(err)
	return who, err
}

func (a countedAuth) Identify(ctx context.Context, name, password string, peer netip.Addr) (auth.Identity, error) {
	who, err := a.Authenticator.Identify(ctx, name, password, peer)
	a.count(ctx).Record(err)
	return who, err
}

func (a countedAuth) Certificate(ctx context.Context, certificate *x509.Certificate, peer netip.Addr) (string, error) {
	user, err := a.Authenticator.Certificate(ctx, certificate, peer)
	a.count(ctx).Record(err)
	return user, err
}
