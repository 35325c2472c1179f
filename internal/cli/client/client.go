// Package client calls a node's HTTP API.
//
// It imports nothing of the project.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

const maxErrorBytes = 64 << 10

// NoVHost is the Reason when the vhost of a change does not exist.
const NoVHost = "no such vhost"

// Client is one login at one node.
type Client struct {
	URL            *url.URL // without the login and /api
	User, Password string   // without a user, the password is an access token
	TLS            *tls.Config

	http   *http.Client
	nodes  []*url.URL // URL is one of them
	chosen sync.Once
}

// Error is an answer other than a success.
type Error struct {
	Status  int
	Reason  string
	Unnamed bool // something is missing, and the answer does not say what
}

func (e *Error) Error() string { return e.Reason }

// NetworkError means that no answer came. A change may still have been made.
type NetworkError struct {
	URL string
	Err error
}

func (e *NetworkError) Unwrap() error { return e.Err }

func (e *NetworkError) Error() string {
	advice := "is a node running there? Choose another with --url or WARREN_URL"
	switch _, untrusted := errors.AsType[x509.UnknownAuthorityError](e.Err); {
	case untrusted:
		advice = "name its authority with --ca-file"
	case errors.Is(e.Err, http.ErrSchemeMismatch):
		advice = "that port has no TLS: use http://, or the HTTPS port"
	case strings.Contains(e.Err.Error(), `response "AMQP`): // net/http has no type for it
		advice = "that is an AMQP port: give the HTTP port, 15672 by default"
	}
	return fmt.Sprintf("no answer from %s: %v (%s)", e.URL, e.Err, advice)
}

// Path joins names into a path below /api, escaping each.
func Path(names ...string) string {
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = url.PathEscape(name)
		if name == "." || name == ".." {
			escaped[i] = strings.Repeat("%2E", len(name))
		}
	}
	return strings.Join(escaped, "/")
}

// Get decodes the JSON at a path, which may end in a query, into out.
func (c *Client) Get(ctx context.Context, path string, out any) error {
	return c.Do(ctx, http.MethodGet, path, nil, out)
}

// Do sends in as JSON, and decodes the answer, if there is one, into out. Either may be nil.
func (c *Client) Do(ctx context.Context, method, path string, in, out any) error {
	var body io.Reader
	if in != nil {
		encoded, err := json.Marshal(in)
		if err != nil {
			return err
		}
		body = bytes.NewReader(encoded)
	}
	response, err := c.Open(ctx, method, path, body)
	if err != nil {
		return err
	}
	return c.Decode(response, out)
}

// Decode reads and closes an answer from Open. Numbers in an `any` are json.Number.
func (c *Client) Decode(response *http.Response, out any) error {
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return &NetworkError{c.URL.String(), err}
	}
	if out == nil || len(answer) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(answer))
	decoder.UseNumber()
	if err := decoder.Decode(out); err != nil {
		return fmt.Errorf("%s did not answer as the HTTP API does: %w", c.URL, err)
	}
	return nil
}

// Open streams a request and its answer, whose body the caller closes. A failure
// is an *Error or a *NetworkError.
func (c *Client) Open(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	c.chosen.Do(func() { c.chooseNode(ctx) })
	request, err := http.NewRequestWithContext(ctx, method, c.URL.String()+"/api/"+path, body)
	if err != nil {
		return nil, err
	}
	c.logIn(request)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, cmp.Or[error](ctx.Err(), &NetworkError{c.URL.String(), errors.Unwrap(err)})
	}
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	return nil, c.refusal(response, path)
}

func (c *Client) logIn(request *http.Request) {
	if c.User == "" {
		request.Header.Set("Authorization", "Bearer "+c.Password)
	} else {
		request.SetBasicAuth(c.User, c.Password)
	}
}

func (c *Client) refusal(response *http.Response, path string) *Error {
	var answer struct{ Reason string }
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status says enough
	e := &Error{Status: response.StatusCode}
	switch {
	case json.Unmarshal(text, &answer) != nil || answer.Reason == "":
		e.Reason = fmt.Sprintf("%s answered %s: %.200s", c.URL, response.Status, cmp.Or(response.Header.Get("Location"), string(bytes.TrimSpace(text))))
		if e.Status == http.StatusNotFound { // a script must not conclude that its queue is gone
			e.Status, e.Reason = http.StatusBadGateway, e.Reason+" (that is not a node's HTTP API: check --url or WARREN_URL)"
		}
	case answer.Reason == "Not_Authorized" && c.User == "":
		e.Reason = "the token was refused: an administrator can see why with 'warren login-check'"
	case response.StatusCode == http.StatusUnauthorized && c.User == "":
		e.Reason = "the token was refused: " + answer.Reason
	case answer.Reason == "Not_Authorized":
		e.Reason = fmt.Sprintf("the login as %q was refused: check --user and WARREN_PASSWORD", c.User)
	case response.StatusCode == http.StatusUnauthorized:
		e.Reason = fmt.Sprintf("the user %q was refused: %s", c.User, answer.Reason)
	case answer.Reason == "Not Found":
		path, _, _ = strings.Cut(path, "?")
		e.Reason, e.Unnamed = "not found: "+path, true
	case answer.Reason == "vhost_not_found":
		e.Reason = NoVHost
	case answer.Reason == "vhost_or_user_not_found": // it comes as a 400
		e.Status, e.Reason = http.StatusNotFound, "no such vhost or user"
	default:
		e.Reason = strings.TrimPrefix(answer.Reason, "Validation failed\n\n")
	}
	return e
}
