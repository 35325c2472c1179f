package websocket

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/warren-broker/warren/transport"
)

// pageOf reads the Origin header, which a browser always sends and a page cannot
// change. Other clients send none, or the address that they connect to.
func pageOf(request *http.Request) transport.Page {
	text := request.Header.Get("Origin")
	if text == "" {
		return transport.Page{}
	}
	origin, err := url.Parse(text)
	if err != nil || origin.Host == "" { // such as "null", from a file or a sandboxed frame
		return transport.Page{Origin: text, Foreign: true, Remote: true}
	}
	same := strings.EqualFold(withoutUsualPort(origin.Host), withoutUsualPort(request.Host))
	if same && !strings.HasPrefix(request.UserAgent(), "Mozilla/") {
		return transport.Page{}
	}
	host := strings.ToLower(origin.Hostname())
	address, _ := netip.ParseAddr(host)
	local := host == "localhost" || strings.HasSuffix(host, ".localhost") || address.Unmap().IsLoopback()
	// Any site can point its own DNS name at this node. Only TLS shows that a name is ours.
	proven := local || address.IsValid() || origin.Scheme == "https"
	return transport.Page{Origin: text, Foreign: !same || !proven, Remote: !local}
}

func withoutUsualPort(host string) string {
	return strings.TrimSuffix(strings.TrimSuffix(host, ":80"), ":443")
}
