package auth

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net/netip"
)

// NameFrom is the part of a client certificate that names its user.
type NameFrom string

// The parts that can name a user. Of several alternative names, the first counts.
const (
	DistinguishedName NameFrom = "distinguished-name" // the default, as in RabbitMQ
	CommonName        NameFrom = "common-name"
	DNSName           NameFrom = "san-dns"
	EmailAddress      NameFrom = "san-email"
	URI               NameFrom = "san-uri"
)

// Certificate returns the user that a certificate names. The TLS handshake
// must have verified it.
func (a *Authenticator) Certificate(ctx context.Context, certificate *x509.Certificate, peer netip.Addr) (user string, err error) {
	if certificate == nil {
		return "", Refuse("the client sent no certificate")
	}
	from := cmp.Or(a.options.NameFrom, DistinguishedName)
	user = from.read(certificate)
	if user == "" {
		return "", Refuse("the client certificate has no %s", from)
	}
	if err := checkOrigin(user, peer); err != nil {
		return "", err
	}
	if err := a.state.CatchUp(ctx); err != nil {
		return "", fmt.Errorf("read the users: %w", err)
	}
	if _, found := a.lookUp(user); !found {
		return "", Refuse("the client certificate's %s is %q, and there is no such user", from, user)
	}
	return user, nil
}

func (from NameFrom) read(c *x509.Certificate) string {
	switch {
	case from == DistinguishedName:
		return distinguishedName(c.RawSubject)
	case from == CommonName:
		return c.Subject.CommonName
	case from == DNSName && len(c.DNSNames) > 0:
		return c.DNSNames[0]
	case from == EmailAddress && len(c.EmailAddresses) > 0:
		return c.EmailAddresses[0]
	case from == URI && len(c.URIs) > 0:
		return c.URIs[0].String()
	}
	return ""
}
