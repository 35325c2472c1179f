package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	requestTimeout = 10 * time.Second
	pollInterval   = 200 * time.Millisecond
)

// A kept connection could lead to a process that has since been killed.
var web = &http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true}}

// Retry calls try until it succeeds. When ctx ends, it returns the last failure that ctx did not cause.
func Retry(ctx context.Context, try func() error) (last error) {
	for {
		err := try()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(pollInterval):
		}
	}
}

type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return fmt.Sprintf("status %d: %s", r.status, r.text) }

// API calls the node's HTTP API as the administrator. It sends body and reads answer as JSON, unless nil.
func (n *Node) API(ctx context.Context, method, path string, body, answer any) error {
	var encoded strings.Builder
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+n.address(httpPort)+path, strings.NewReader(encoded.String()))
	if err != nil {
		return err
	}
	request.SetBasicAuth(User, Password)
	request.Header.Set("Content-Type", "application/json")
	response, err := web.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", n, err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", n, err)
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s: %s %s: %w", n, method, path, &refusal{response.StatusCode, strings.TrimSpace(string(text))})
	case answer == nil:
		return nil
	}
	return json.Unmarshal(text, answer)
}
