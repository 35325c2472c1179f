package migrate

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/links"
)

// cannedBroker answers reads by their path, and passes on all other requests as text.
func cannedBroker(t *testing.T, answers map[string]string) (*client.Client, chan string) {
	changes := make(chan string, 16)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := answers[r.URL.Path]
		if r.Method != http.MethodGet {
			body, _ := io.ReadAll(r.Body)
			changes <- r.Method + " " + r.URL.Path + string(body)
			answer = "{}"
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	api, err := client.New(client.Options{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return api, changes
}

func TestUndoStopsOnlyTheLinksThatFinishStarted(t *testing.T) {
	rabbit, _ := cannedBroker(t, map[string]string{"/api/definitions": `{"parameters": [
		{"vhost": "done", "component": "shovel", "name": "feed"},
		{"vhost": "done", "component": "vhost-limits", "name": "limits"},
		{"vhost": "moving", "component": "shovel", "name": "feed"}]}`})
	warren, changes := cannedBroker(t, nil)
	m := Migration{Rabbit: rabbit, Warren: warren, states: map[string]state{"done": {Phase: links.Finished}, "moving": {Phase: links.Linked}}}
	if err := m.stopTakenOverLinks(t.Context(), []string{"done", "moving"}); err != nil {
		t.Fatal(err)
	}
	var got []string
	for len(changes) > 0 {
		got = append(got, <-changes)
	}
	if !slices.Equal(got, []string{"DELETE /api/parameters/shovel/done/feed"}) {
		t.Errorf("Warren was asked for %q", got)
	}
}

func TestFinishTakesAnAutoDeleteQueueThatIsNotCountedYet(t *testing.T) {
	const fresh = `[{"vhost": "v", "name": "fresh", "auto_delete": true}]`
	rabbit, _ := cannedBroker(t, map[string]string{"/api/definitions": `{"queues": ` + fresh + `}`, "/api/queues/v": fresh})
	warren, changes := cannedBroker(t, map[string]string{"/api/queues/v": "[]", "/api/exchanges/v": "[]"})
	m, vhosts := Migration{Rabbit: rabbit, Warren: warren}, []string{"v"}
	all, err := m.export(t.Context(), vhosts)
	if err != nil {
		t.Fatal(err)
	}
	if err := m.loadNewcomers(t.Context(), all, vhosts, false); err != nil {
		t.Fatal(err)
	}
	if imported := <-changes; !strings.Contains(imported, "fresh") {
		t.Errorf("Warren was asked for %s", imported)
	}
}

func TestFinishStopsForAPublisherThatComesMeanwhile(t *testing.T) {
	const jobs = `[{"vhost": "v", "name": "jobs", "messages": 3}]`
	rabbit, _ := cannedBroker(t, map[string]string{
		"/api/queues/v": jobs, "/api/connections": `[{"vhost": "v", "name": "10.0.0.1:4000 -> 10.0.0.2:5672", "user": "app"}]`,
	})
	warren, _ := cannedBroker(t, map[string]string{
		"/api/queues/v": jobs, "/api/federation-links/v": `[{"vhost": "v", "queue": "jobs", "migration": "fetch", "received": 5}]`,
	})
	m := &Migration{Rabbit: rabbit, Warren: warren, states: map[string]state{}}
	d := drain{Migration: m, vhosts: []string{"v"}, phase: links.Finishing, source: "RabbitMQ", read: m.readRabbit}
	d.Progress = func(int64) {}
	if _, err := d.run(t.Context()); err == nil || !strings.Contains(err.Error(), "app@10.0.0.1:4000") {
		t.Errorf("the drain ended with %v", err)
	}
}
