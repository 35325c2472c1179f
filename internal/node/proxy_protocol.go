package node

import (
	"net"
	"net/netip"
	"slices"

	"github.com/pires/go-proxyproto"

	"github.com/warren-broker/warren/internal/node/config"
)

// behindProxies makes a listener, which must lie below TLS, give the addresses
// that load balancers report. Those must send the header, or their clients would
// pass for them. From anyone else it is no header, but a malformed request.
func behindProxies(l net.Listener, protocol string, settings *config.Config) net.Listener {
	from, chosen := settings.Logins.ProxyFrom, settings.Logins.ProxyListeners
	if len(from) == 0 || protocol == "metrics" || len(chosen) > 0 && !slices.Contains(chosen, protocol) {
		return l
	}
	return &proxyproto.Listener{
		Listener:          l,
		ReadHeaderTimeout: settings.LoginTimeout,
		ConnPolicy: func(conn proxyproto.ConnPolicyOptions) (proxyproto.Policy, error) {
			peer := conn.Upstream.(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")
			if slices.ContainsFunc(from, func(network netip.Prefix) bool { return network.Contains(peer) }) {
				return proxyproto.REQUIRE, nil
			}
			return proxyproto.SKIP, nil
		},
	}
}
