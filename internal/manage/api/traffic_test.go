package api

import (
	"fmt"
	"strings"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

const (
	takeAll = `{"count":100,"encoding":"auto","ackmode":"ack_requeue_false"}`
	hour    = "3600000"
)

func (c caller) publish(exchange, key, headers string) {
	c.t.Helper()
	body := fmt.Sprintf(`{"routing_key":%q,"properties":{"headers":%s},"payload":"12345","payload_encoding":"string"}`, key, headers)
	c.expect("POST", "exchanges/%2F/"+exchange+"/publish", body, 200, `"routed":true`)
}

func (c caller) payloads(method, path, body string) (all string) {
	c.t.Helper()
	list := c.must(method, path, body).body
	if method == "GET" {
		list = encoded(c.t, parsed[object](c.t, list)["items"])
	}
	for _, m := range parsed[[]shownMessage](c.t, list) {
		all += m.Payload
	}
	return all
}

func (c caller) awaits(path, text string) {
	c.t.Helper()
	testcluster.Eventually(c.t, path+" has "+text, func() error {
		if got := c.call("GET", path, "").body; !strings.Contains(got, text) {
			return fmt.Errorf("got %s", got)
		}
		return nil
	})
}
