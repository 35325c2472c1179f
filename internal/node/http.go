package node

import (
	"context"
	"net/http"
)

// httpHandlers returns the routes of the HTTP and HTTPS ports, and those of
// the metrics port other than the probes. Their background work ends with the context.
func (n *node) httpHandlers(context.Context) (api, metrics http.Handler) {
	return http.NotFoundHandler(), http.NotFoundHandler()
}
