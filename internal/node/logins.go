package node

import (
	"context"
	"crypto/x509"
	"net/netip"

	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/manage/rates"
)

// countedAuth counts the logins of one protocol.
type countedAuth struct {
	*auth.Authenticator
	count *rates.LoginCount
}

func (a countedAuth) Token(ctx context.Context, token string) (auth.Identity, error) {
	who, err := a.Authenticator.Token(ctx, token)
	a.count.Record(err)
	return who, err
}

func (a countedAuth) Identify(ctx context.Context, name, password string, peer netip.Addr) (auth.Identity, error) {
	who, err := a.Authenticator.Identify(ctx, name, password, peer)
	a.count.Record(err)
	return who, err
}

func (a countedAuth) Certificate(ctx context.Context, certificate *x509.Certificate, peer netip.Addr) (string, error) {
	user, err := a.Authenticator.Certificate(ctx, certificate, peer)
	a.count.Record(err)
	return user, err
}
