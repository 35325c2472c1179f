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
	text, err := n.request(ctx, method, path, encoded.String())
	if err != nil || answer == nil {
		return err
	}
	return json.Unmarshal(text, answer)
}

func (n *Node) request(ctx context.Context, method, path, body string) (answer []byte, err error) {
	scheme := "http://"
	if n.cluster.lab.In(TLS) {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, method, scheme+n.address(api.port)+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(User, Password)
	request.Header.Set("Content-Type", "application/json")
	response, err := n.cluster.lab.web.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", n, err)
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", n, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %s %s: %w", n, method, path, &refusal{response.StatusCode, strings.TrimSpace(string(answer))})
	}
	return answer, nil
}
