//go:build prometheus

package metrics_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// prometheus is the address of a real server.
type prometheus string

func startPrometheus(t *testing.T, c *testcluster.Cluster) prometheus {
	dir, address := t.TempDir(), testcluster.FreeAddrs(t).HTTP
	var targets []string
	for _, node := range c.Nodes {
		targets = append(targets, `"`+node.Addrs.Metrics+`"`)
	}
	config := filepath.Join(dir, "prometheus.yml")
	check(t, os.WriteFile(config, fmt.Appendf(nil,
		"scrape_configs: [{job_name: warren, scrape_interval: 2s, static_configs: [{targets: [%s]}]}]", strings.Join(targets, ",")), 0o600))
	server := exec.Command("prometheus", "--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", address, "--log.level", "warn")
	server.Stderr = t.Output()
	check(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	return prometheus(address)
}

// query gives the values of an expression, and an error if it has none.
func (p prometheus) query(expression string) (values []string, err error) {
	response, err := http.PostForm("http://"+string(p)+"/api/v1/query", url.Values{"query": {expression}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []struct{ Value [2]any } }
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return nil, err
	}
	for _, series := range answer.Data.Result {
		if series.Value[1] == "NaN" {
			return nil, errors.New("not a number")
		}
		values = append(values, fmt.Sprint(series.Value[1]))
	}
	if values == nil {
		return nil, errors.New("no data " + answer.Error)
	}
	return values, nil
}

func TestPrometheusAnswersTheDashboardAndAlerts(t *testing.T) {
	c := testcluster.Start(t, 3, "--cluster-name", "shop")
	server := startPrometheus(t, c)
	awaitValues := func(expression, want string) {
		t.Helper()
		testcluster.Eventually(t, expression+" has data", func() error {
			values, err := server.query(expression)
			if err == nil && want != "" && strings.Join(values, " ") != want {
				return fmt.Errorf("got %v, want %s", values, want)
			}
			return err
		})
	}
	// Rates need a scrape from before the work.
	awaitValues("sum(up)", "3")
	for _, node := range c.Nodes {
		work(t, node.Channel())
	}
	const toClosedPort = `{"value":{"src-uri":"amqp://127.0.0.1:1","src-queue":"far","dest-uri":"amqp://127.0.0.1:1","dest-queue":"away"}}`
	if status, answer := c.Nodes[0].HTTP("PUT", "/api/parameters/shovel/%2F/down", toClosedPort); status != 201 {
		t.Fatal(status, answer)
	}

	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	check(t, json.Unmarshal([]byte(readFile(t, "../../../deploy/grafana/warren.json")), &dashboard))
	variables := strings.NewReplacer("$cluster", "shop", "$__rate_interval", "5m")
	known := map[string]string{"Nodes not ready": "0", "Leaders": "1", "Alarms": "0", "Ready messages": "6", "Queues": "1", "Connections": "3"}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			awaitValues(variables.Replace(target.Expr), known[panel.Title])
			delete(known, panel.Title)
		}
	}
	if len(known) > 0 {
		t.Errorf("the dashboard lacks %v", known)
	}

	// promtool tests the rules on made-up series, and so cannot tell a misspelt name.
	for _, series := range regexp.MustCompile(`\b(warren|rabbitmq)_\w+`).FindAllString(readFile(t, "../../../deploy/prometheus/alerts.yml"), -1) {
		awaitValues(series, "")
	}
}
