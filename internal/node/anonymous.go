package node

import (
	"context"
	"net/netip"
)

// clientAuth is a transport.AnonymousAuthenticator.
type clientAuth struct {
	countedAuth
	anonymousUser string
}

func (n *node) clientAuth() clientAuth {
	return clientAuth{countedAuth{n.auth, &n.logins}, n.settings.Protocols.AnonymousLoginUser}
}

func (a clientAuth) Anonymous(ctx context.Context, peer netip.Addr) (user string, err error) {
	err = a.Authenticator.Anonymous(ctx, a.anonymousUser, peer)
	a.count(ctx).Record(err)
	return a.anonymousUser, err
}
