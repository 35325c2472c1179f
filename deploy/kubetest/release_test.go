//go:build kube

package kubetest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// release is one installation of the chart.
type release struct {
	namespace
	name     string
	replicas int

	password, clusterID string // as they were at first
}

type member struct {
	Name, ID string
	Voter    bool
	CaughtUp bool `json:"caught_up"`
}

type clusterStatus struct {
	ID, Leader string
	Members    []member
}

// testValues name the image, and let all releases fit on a small machine.
func testValues() []string {
	colon := strings.LastIndex(*image, ":")
	return []string{
		"--set-string", "image.repository=" + (*image)[:max(colon, 0)] + ",image.tag=" + (*image)[colon+1:],
		"--set", "resources.requests.cpu=10m,resources.requests.memory=64Mi,resources.limits.memory=500Mi,persistence.size=1Gi",
	}
}

func (r *release) install(t *testing.T, values string) {
	args := []string{"install", r.name, *chart, "--wait", "--timeout", patience.String(), "--values", "-", "--set", fmt.Sprint("replicaCount=", r.replicas)}
	notes, err := r.feed(values, "helm", append(args, testValues()...)...)
	check(t, err)
	if !strings.Contains(notes, "://admin:PASSWORD@"+r.host()) {
		t.Errorf("the notes do not say how to connect:\n%s", notes)
	}
	r.password, r.clusterID = r.readPassword(t), r.status(t).ID
	r.test(t)
}

func (r *release) test(t *testing.T) { r.run(t, "helm", "test", r.name, "--logs") }

func (r *release) upgradeArgs(value string) []string {
	return []string{"upgrade", r.name, *chart, "--reuse-values", "--set", value, "--wait", "--timeout", patience.String()}
}

func (r *release) scale(t *testing.T, replicas int) {
	before := r.podField(t, "metadata.uid")[r.pod(0)]
	r.run(t, "helm", r.upgradeArgs(fmt.Sprint("replicaCount=", replicas))...)
	r.replicas = replicas
	r.expectHealed(t)
	if r.podField(t, "metadata.uid")[r.pod(0)] != before {
		t.Error("scaling replaced a pod that was to stay")
	}
}

func (r *release) pod(ordinal int) string { return fmt.Sprint(r.name, "-", ordinal) }
func (r *release) host() string           { return fmt.Sprint(r.name, ".", r.namespace, ".svc") }

func (r *release) selector() string {
	return "--selector=app.kubernetes.io/component=node,app.kubernetes.io/instance=" + r.name
}

func (r *release) readPassword(t *testing.T) string {
	return r.run(t, "kubectl", "get", "secret", r.name+"-admin", "-o", "go-template={{.data.password | base64decode}}")
}

// podField returns a field of each pod, by the pod's name.
func (r *release) podField(t *testing.T, field string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(r.run(t, "kubectl", "get", "pods", r.selector(), "-o", `jsonpath={range .items[*]}{.metadata.name} {.`+field+`}{"\n"}{end}`)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		fields[name] = value
	}
	return fields
}

// pods tells the ready ones from those that are starting or stopping.
func (r *release) pods() (ready, others []string, err error) {
	out, err := r.try("kubectl", "get", "pods", r.selector(), "-o",
		`jsonpath={range .items[*]}{.metadata.name} {.status.containerStatuses[0].ready}{.metadata.deletionTimestamp}{"\n"}{end}`)
	for line := range strings.Lines(out) {
		if name, state, _ := strings.Cut(strings.TrimSpace(line), " "); state == "true" {
			ready = append(ready, name)
		} else {
			others = append(others, name)
		}
	}
	return ready, others, err
}

func (r *release) tryStatus() (status clusterStatus, err error) {
	out, err := r.try("kubectl", "exec", r.pod(0), "--", "warren", "cluster", "status", "--json")
	if err == nil {
		err = json.Unmarshal([]byte(out), &status)
	}
	return status, err
}

func (r *release) status(t *testing.T) (status clusterStatus) {
	eventually(t, func() (err error) {
		status, err = r.tryStatus()
		if err == nil && status.Leader == "" {
			err = errors.New("there is no leader")
		}
		return err
	})
	return status
}

// expectHealed waits until the pods are exactly the voters of the cluster that was first installed.
func (r *release) expectHealed(t *testing.T) {
	t.Helper()
	eventually(t, func() error {
		if ready, others, err := r.pods(); err != nil || len(ready) != r.replicas || len(others) > 0 {
			return errors.Join(err, fmt.Errorf("want %d ready pods, have %v and also %v", r.replicas, ready, others))
		}
		status, err := r.tryStatus()
		if err != nil || len(status.Members) != r.replicas || status.ID != r.clusterID {
			return errors.Join(err, fmt.Errorf("want %d members of cluster %s, have %+v", r.replicas, r.clusterID, status))
		}
		for i, m := range status.Members {
			if m.Name != r.pod(i) || !m.Voter || !m.CaughtUp {
				return fmt.Errorf("want %s to vote, have %+v", r.pod(i), m)
			}
		}
		return nil
	})
	if r.readPassword(t) != r.password {
		t.Fatal("the password has changed")
	}
}

var forwardedAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// connect calls use with a channel to any ready pod. A forwarded port reaches it from outside any cluster.
func (r *release) connect(ctx context.Context, use func(*amqp.Channel) error) error {
	ready, _, err := r.pods()
	if len(ready) == 0 {
		return errors.Join(err, errors.New("no pod is ready"))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	forward := r.command(ctx, "kubectl", "port-forward", "--address=127.0.0.1", ready[rand.N(len(ready))], ":5672")
	out, err := forward.StdoutPipe()
	if err != nil {
		return err
	}
	if err := forward.Start(); err != nil {
		return err
	}
	defer func() { cancel(); _ = forward.Wait() }() // it ends only by being killed
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		return fmt.Errorf("forward a port: %w", err)
	}
	conn, err := amqp.Dial(r.uri(forwardedAddress.FindString(line)))
	if err != nil {
		return err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	return use(channel)
}

func (r *release) uri(address string) string {
	return (&url.URL{Scheme: "amqp", User: url.UserPassword("admin", r.password), Host: address}).String()
}
