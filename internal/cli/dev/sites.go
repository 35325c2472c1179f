package dev

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"time"
)

// siteSpacing is how far the second site's ports are from the first's.
const siteSpacing = 10

func (o Options) sites() []Options {
	if o.Sites == 1 {
		return []Options{o}
	}
	sites := []Options{o, o}
	for i, name := range []string{"east", "west"} {
		sites[i].site, sites[i].DataDir, sites[i].PortOffset = name, filepath.Join(o.DataDir, name), o.PortOffset+i*siteSpacing
	}
	return sites
}

const siteDefinitions = `{
	"queues": [{"vhost": "/", "name": "inbox", "durable": true}],
	"bindings": [{"vhost": "/", "source": "amq.topic", "destination": "inbox", "destination_type": "queue", "routing_key": "#"}],
	"parameters": [{"vhost": "/", "component": "federation-upstream", "name": %[1]q, "value": {"uri": %[2]s}}],
	"policies": [{"vhost": "/", "name": "sites", "pattern": "^amq\\.topic$", "apply-to": "exchanges", "definition": {"federation-upstream": %[1]q}}]
}`

// linkSites has each federate amq.topic from the other, and waits until both links run.
func linkSites(ctx context.Context, one, other Options) error {
	ctx, cancel := context.WithTimeoutCause(ctx, readyTimeout, errors.New("the links did not start in a minute"))
	defer cancel()
	if err := errors.Join(one.follow(ctx, other), other.follow(ctx, one)); err != nil {
		return err
	}
	return errors.Join(one.awaitLink(ctx), other.awaitLink(ctx))
}

func (o Options) follow(ctx context.Context, upstream Options) error {
	var uris []string
	for i := range upstream.Nodes {
		uris = append(uris, "amqp://guest:guest@"+upstream.addr(amqpPort+i))
	}
	list, _ := json.Marshal(uris) // strings always encode
	_, err := o.call(ctx, http.MethodPost, "definitions", fmt.Sprintf(siteDefinitions, upstream.site, list))
	return err
}

func (o Options) awaitLink(ctx context.Context) error {
	for {
		links, err := o.call(ctx, http.MethodGet, "federation-links?columns=status", "")
		if err != nil || strings.Contains(links, `"running"`) {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (o Options) call(ctx context.Context, method, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://guest:guest@"+o.addr(httpPort)+"/api/"+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", fmt.Errorf("link site %s: %w", o.site, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusBadRequest {
		return "", fmt.Errorf("link site %s: %s: %s", o.site, response.Status, answer)
	}
	return string(answer), err
}

func crossingAdvice(from, to Options) string {
	return fmt.Sprintf(`The sites federate amq.topic from each other, and each has a queue "inbox" bound to it.
To watch a message cross, publish it at %s and take it at %s:

  %[3]s publish amq.topic greeting hello --url http://%[4]s
  %[3]s consume inbox --count 1 --url http://%[5]s
  %[3]s link list --url http://%[5]s

`, from.site, to.site, shellWord(from.Binary), from.addr(httpPort), to.addr(httpPort))
}

func shellWord(text string) string {
	if !strings.ContainsAny(text, " \t\n'\"\\$&;|<>()*?[]{}#~!`") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
