//go:build kube

package kubetest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// topology has a queue that is consumed all along, and one that must keep every message until the end.
const topology = `
definitions:
  inline:
    exchanges: [{vhost: /, name: events, type: fanout, durable: true}]
    queues: [{vhost: /, name: live, durable: true}, {vhost: /, name: backlog, durable: true}]
    bindings:
      - {vhost: /, source: events, destination: live, destination_type: queue}
      - {vhost: /, source: events, destination: backlog, destination_type: queue}
`

const downstream = `
tls: {existingSecret: west, only: true, clientCASecret: west, requireClientCert: true}
clusterSecret: {existingSecret: west}
networkPolicy: {enabled: true}
federation:
  exchanges: ^events$
  upstreams:
    east: {existingSecret: west}
`

type scenario struct {
	namespace
	east, west *release
	since      map[*release]int // for each release with clients, how many messages were confirmed before it got any
	ledger     ledger

	ctx     context.Context // of the clients
	clients sync.WaitGroup
}

func newScenario(t *testing.T) *scenario {
	n := namespace("warren-test-" + strings.ToLower(rand.Text()[:6]))
	n.run(t, "kubectl", "create", "namespace", string(n))
	ctx, cancel := context.WithCancel(running)
	s := &scenario{
		namespace: n, ctx: ctx, since: map[*release]int{}, ledger: ledger{received: map[string]map[int]bool{}},
		east: &release{namespace: n, name: "warren-east", replicas: 3},
		west: &release{namespace: n, name: "warren-west", replicas: 1},
	}
	t.Cleanup(func() {
		cancel()
		s.clients.Wait()
		check(t, n.command(context.Background(), "kubectl", "delete", "namespace", string(n), "--timeout", patience.String()).Run())
	})
	n.run(t, "kubectl", "label", "namespace", string(n), "pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted")
	return s
}

func (s *scenario) expectHealed(t *testing.T) {
	for r, since := range s.since {
		r.expectHealed(t)
		s.ledger.expectReceived(t, r.name+"/live", since, s.ledger.expectProgress(t))
	}
}

func (s *scenario) describe(t *testing.T) {
	for _, args := range []string{
		"get pods,persistentvolumeclaims -o wide",
		"get events --field-selector type=Warning",
		"logs --selector=app.kubernetes.io/name=warren --prefix --tail=30",
	} {
		out, err := s.try("kubectl", strings.Fields(args)...)
		t.Log(args, err, "\n"+out)
	}
}

// validateOptions has the API server judge the objects, and the pods in them against the restricted profile.
func (s *scenario) validateOptions(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(*chart, "ci", "*"))
	if len(files) == 0 {
		t.Fatal("the chart has no files of values: ", err)
	}
	eventually(t, func() error { // the namespace's service account comes a moment after it
		_, err := s.try("kubectl", "get", "serviceaccount", "default")
		return err
	})
	for _, file := range files {
		// A cluster need not know Prometheus's kinds, nor the priority class.
		objects := s.run(t, "helm", "template", "trial", *chart, "--values", file, "--set", "serviceMonitor.enabled=false,prometheusRule.enabled=false,priorityClassName=")
		_, err := s.feed(objects, "kubectl", "create", "--dry-run=server", "--warnings-as-errors", "--filename=-")
		check(t, err)
	}
}

func (s *scenario) install(t *testing.T) {
	s.east.install(t, topology)
	s.run(t, "kubectl", "exec", s.east.pod(1), "--", "warren", "health")
	const limit = "rabbitmq_resident_memory_limit_bytes 3.145728e+08" // 60% of the container's
	if metrics := s.run(t, "kubectl", "get", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:15692/proxy/metrics", s.namespace, s.east.pod(0))); !strings.Contains(metrics, limit) {
		t.Errorf("the metrics lack %s", limit)
	}
	s.publishTo(s.east)
	s.consumeFrom(s.east, "live")
	s.since[s.east] = 0
}

func (s *scenario) deleteLeader(t *testing.T) {
	s.run(t, "kubectl", "delete", "pod", s.east.status(t).Leader)
}

func (s *scenario) deleteAll(t *testing.T) { s.run(t, "kubectl", "delete", "pods", s.east.selector()) }

func (s *scenario) upgrade(t *testing.T) {
	before := s.east.podField(t, "metadata.uid")
	upgraded := make(chan error, 1)
	go func() {
		_, err := s.try("helm", s.east.upgradeArgs("settings.max-message-size=32MiB")...)
		upgraded <- err
	}()
	for len(upgraded) == 0 && pause(running, 500*time.Millisecond) {
		if ready, _, err := s.east.pods(); err == nil && len(ready) < s.east.replicas-1 {
			t.Errorf("only %v were ready", ready)
		}
	}
	check(t, <-upgraded)
	for pod, uid := range s.east.podField(t, "metadata.uid") {
		if uid == before[pod] {
			t.Errorf("%s was not replaced", pod)
		}
	}
}

// loseVolume takes the leader's, which is the hardest case.
func (s *scenario) loseVolume(t *testing.T) {
	before := s.east.status(t)
	old := before.Members[slices.IndexFunc(before.Members, func(m member) bool { return m.Name == before.Leader })]
	s.run(t, "kubectl", "delete", "persistentvolumeclaim", "data-"+old.Name, "--wait=false")
	s.run(t, "kubectl", "delete", "pod", old.Name)
	s.east.expectHealed(t)
	if slices.ContainsFunc(s.east.status(t).Members, func(m member) bool { return m.ID == old.ID }) {
		t.Errorf("the old identity of %s is still a member", old.Name)
	}
}

func (s *scenario) federate(t *testing.T) {
	keys := selfSigned(t, s.west.host())
	keys["uri"], keys["cluster-secret"] = s.east.uri(s.east.host())+"\n", rand.Text()
	secret, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": map[string]string{"name": "west"}, "stringData": keys})
	check(t, err)
	_, err = s.feed(string(secret), "kubectl", "create", "--filename=-")
	check(t, err)
	s.west.install(t, topology+downstream)
	s.consumeFrom(s.west, "live")
	eventually(t, func() (err error) {
		s.ledger.with(func() {
			if len(s.ledger.received[s.west.name+"/live"]) == 0 {
				err = fmt.Errorf("no message has reached %s", s.west.name)
			}
		})
		return err
	})
	s.since[s.west] = s.ledger.expectProgress(t)
	s.run(t, "kubectl", "delete", "pod", s.west.pod(0), s.east.status(t).Leader)
}

// growAndShrink passes where no majority would stay, and then brings back volumes of removed members.
func (s *scenario) growAndShrink(t *testing.T) {
	s.west.scale(t, 3)
	s.run(t, "kubectl", "exec", s.west.pod(0), "--", "warren", "cluster", "transfer", s.west.pod(2))
	s.west.scale(t, 1)
	s.run(t, "helm", "rollback", s.west.name, "--wait", "--timeout", patience.String())
	s.west.replicas = 3
}

func (s *scenario) drain(t *testing.T) {
	for r, since := range s.since {
		s.consumeFrom(r, "backlog")
		r.test(t)
		s.ledger.expectReceived(t, r.name+"/backlog", since, s.ledger.confirmedCount())
	}
}
