package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// probeTimeout is how long a node may take to show that it serves.
const probeTimeout = 3 * time.Second

var nextURL = regexp.MustCompile(`,\s*https?://`)

// splitURLs splits at commas, but not at one in a password.
func splitURLs(text string) (all []string) {
	for text != "" {
		one, rest := text, ""
		if at := nextURL.FindStringIndex(text); at != nil {
			one, rest = text[:at[0]], text[at[0]+1:]
		}
		hostsAt := strings.LastIndex(one, "@") + 1
		hosts := strings.Split(one[hostsAt:], ",")
		hosts[0] = one[:hostsAt] + hosts[0]
		all, text = append(all, hosts...), rest
	}
	return all
}

// parseURLs gives the first URL the login, which is the same for all. One without a scheme has that of the first.
func parseURLs(text string) (nodes []*url.URL, err error) {
	for _, one := range splitURLs(text) {
		one = strings.TrimSpace(one)
		if len(nodes) > 0 && !strings.Contains(one, "://") {
			one = nodes[0].Scheme + "://" + one
		}
		u, err := parseURL(one)
		if err != nil {
			return nil, err
		}
		if len(nodes) > 0 {
			if u.User != nil && u.User.String() != nodes[0].User.String() {
				return nil, errors.New("the URLs have different logins: give one, in the first")
			}
			u.User = nil
		}
		nodes = append(nodes, u)
	}
	return nodes, nil
}

// chooseNode settles on the first node that serves, or else on the first that
// runs. It does so once and before any request, so no change is ever sent twice.
func (c *Client) chooseNode(ctx context.Context) {
	if len(c.nodes) < 2 {
		return
	}
	var running *url.URL
	for _, node := range c.nodes {
		// This takes no login, and so is answered without a majority too.
		if c.probe(ctx, node, false) == 0 {
			continue
		}
		if status := c.probe(ctx, node, true); status != 0 && status < http.StatusInternalServerError {
			c.URL = node
			return
		}
		if running == nil {
			running, c.URL = node, node
		}
	}
}

// probe gives the status of an answer, or 0.
func (c *Client) probe(ctx context.Context, node *url.URL, loggedIn bool) int {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, node.String()+"/api/whoami", nil)
	if err != nil {
		return 0
	}
	if loggedIn {
		c.logIn(request)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
