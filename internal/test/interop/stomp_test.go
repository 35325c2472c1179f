//go:build interop

package interop

import (
	"net/url"
	"testing"
)

func TestStompJSInABrowser(t *testing.T) {
	t.Parallel()
	_, addresses := startListening(t, "--web-stomp-addr")
	inBrowser(t, "stomp", url.Values{"url": {"ws://" + addresses[0] + "/ws", "ws://" + addresses[1] + "/ws"}})
}
