// Package fedtest tests federation links and shovels between real brokers. Its
// helpers speak only AMQP and HTTP, so a site may be Warren or RabbitMQ.
//
// A failure ends the test, so call them from the test's own goroutine.
//
// It may import internal/test/testcluster.
package fedtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

const guest = "guest:guest"

// Object is a JSON object.
type Object = map[string]any

// Site is the vhost "/" of a broker with the login guest/guest.
type Site struct {
	*testcluster.Cluster // nil unless Start made the site

	t     testing.TB
	addrs testcluster.Addrs
	login string // USER:PASSWORD, if not guest's
}

// Start runs a Warren cluster.
func Start(t testing.TB, name string, size int, flags ...string) *Site {
	t.Helper()
	return &Site{Cluster: testcluster.Start(t, size, append(flags, "--cluster-name", name)...), t: t}
}

// At is a broker that already runs.
func At(t testing.TB, addrs testcluster.Addrs) *Site { return &Site{t: t, addrs: addrs} }

// In gives the site to a subtest.
func (s *Site) In(t testing.TB) *Site { return &Site{s.Cluster, t, s.addrs, s.login} }

// As gives the site under another login.
func (s *Site) As(user, password string) *Site {
	return &Site{s.Cluster, s.t, s.addrs, url.UserPassword(user, password).String()}
}

// Addrs are those of a running node.
func (s *Site) Addrs() testcluster.Addrs {
	if s.Cluster != nil {
		return s.Running()[0].Addrs
	}
	return s.addrs
}

// URI leads to an AMQP listener.
func URI(addr string) string { return "amqp://guest:guest@" + addr + "/%2F" }

// URI leads to a running node.
func (s *Site) URI() string {
	return "amqp://" + cmp.Or(s.login, guest) + "@" + s.Addrs().AMQP + "/%2F"
}

// URL leads to a running node's HTTP port.
func (s *Site) URL() string { return "http://" + cmp.Or(s.login, guest) + "@" + s.Addrs().HTTP }

// Check ends the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Try calls a route under /api, and decodes the answer unless into is nil.
func (s *Site) Try(method, route string, body, into any) error {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body) // tests give plain data
	}
	request, err := http.NewRequest(method, s.URL()+"/api/"+route, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: testcluster.Patience}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s %s: %d %s", method, route, response.StatusCode, answer)
	}
	if err != nil || into == nil {
		return err
	}
	return json.Unmarshal(answer, into)
}

// Put calls a route that must succeed.
func (s *Site) Put(route string, body Object) {
	s.t.Helper()
	Check(s.t, s.Try(http.MethodPut, route, body, nil))
}

// Delete calls a route that must succeed.
func (s *Site) Delete(route string) {
	s.t.Helper()
	Check(s.t, s.Try(http.MethodDelete, route, nil, nil))
}

// Route names an object of the vhost.
func Route(kind, name string) string { return kind + "/%2F/" + url.PathEscape(name) }

// Exchange declares a durable one.
func (s *Site) Exchange(name, kind string) {
	s.t.Helper()
	s.Put(Route("exchanges", name), Object{"type": kind, "durable": true})
}

// Queue declares a durable one.
func (s *Site) Queue(name string, arguments Object) {
	s.t.Helper()
	body := Object{"durable": true}
	if arguments != nil {
		body["arguments"] = arguments
	}
	s.Put(Route("queues", name), body)
}

// Bind binds a queue.
func (s *Site) Bind(exchange, queue, key string, arguments amqp.Table) {
	s.t.Helper()
	channel, done := s.Channel()
	defer done()
	Check(s.t, channel.QueueBind(queue, key, exchange, false, arguments))
}

// Inbox declares a fanout exchange, and a queue of the same name that is bound to it.
func (s *Site) Inbox(name string) {
	s.t.Helper()
	s.Exchange(name, "fanout")
	s.Queue(name, nil)
	s.Bind(name, name, "", nil)
}

// Channel opens one on a connection of its own, which done closes.
func (s *Site) Channel() (channel *amqp.Channel, done func()) {
	s.t.Helper()
	conn, err := amqp.DialConfig(s.URI(), amqp.Config{Heartbeat: testcluster.Patience})
	Check(s.t, err)
	channel, err = conn.Channel()
	Check(s.t, err)
	return channel, func() { _ = conn.CloseDeadline(time.Now().Add(testcluster.Patience)) } // its node may be gone
}

// Follow federates an exchange from upstreams, which it names EXCHANGE-0 and so on.
func (s *Site) Follow(exchange string, upstreams ...Object) {
	s.t.Helper()
	for i, upstream := range upstreams {
		s.Put(Route("parameters/federation-upstream", fmt.Sprint(exchange, "-", i)), Object{"value": upstream})
	}
	quoted := regexp.QuoteMeta(exchange)
	s.Put(Route("policies", exchange), Object{
		"pattern": "^" + quoted + "$", "apply-to": "exchanges", "definition": Object{"federation-upstream-pattern": "^" + quoted + `-\d+$`},
	})
}

// Shovel sets one.
func (s *Site) Shovel(name string, value Object) {
	s.t.Helper()
	s.Put(Route("parameters/shovel", name), Object{"value": value})
}

// Link is the status of a federation link or a shovel.
type Link struct {
	Exchange, Status, Error string // of a link
	Name, State, Reason     string // of a shovel
	ID, Node, URI           string
	Forwarded, Backlog      int
	LastError               string `json:"last_error"`
}

// AwaitList polls a route until its list passes the check.
func AwaitList[T any](s *Site, route, what string, check func([]T) bool) (list []T) {
	s.t.Helper()
	testcluster.Eventually(s.t, what, func() error {
		list = nil
		if err := s.Try(http.MethodGet, route, nil, &list); err != nil || check(list) {
			return err
		}
		return fmt.Errorf("%s has %+v", route, list)
	})
	return list
}

// AwaitLink waits until an exchange has links, and all pass the check. It returns the first.
func (s *Site) AwaitLink(exchange, what string, check func(Link) bool) Link {
	s.t.Helper()
	return s.await("federation-links", exchange, what, check)
}

// AwaitShovel waits until a shovel passes the check.
func (s *Site) AwaitShovel(name, what string, check func(Link) bool) Link {
	s.t.Helper()
	return s.await("shovels", name, what, check)
}

func (s *Site) await(route, name, what string, check func(Link) bool) (first Link) {
	s.t.Helper()
	AwaitList(s, route, name+" "+what, func(all []Link) bool {
		own := slices.DeleteFunc(slices.Clone(all), func(l Link) bool { return l.Exchange+l.Name != name })
		if len(own) == 0 {
			return false
		}
		first = own[0]
		return len(slices.DeleteFunc(own, check)) == 0
	})
	return first
}

// Runs is a check for AwaitLink and AwaitShovel.
func Runs(l Link) bool { return l.Status+l.State == "running" }

// Fails makes a check for a present error that has the text.
func Fails(text string) func(Link) bool {
	return func(l Link) bool {
		return !Runs(l) && l.Error+l.Reason != "" && strings.Contains(l.Error+l.Reason, text)
	}
}

// AwaitBindings waits until links have bound an exchange of this site that many times.
func (s *Site) AwaitBindings(exchange string, count int) {
	s.t.Helper()
	type binding struct{ Destination string }
	AwaitList(s, Route("exchanges", exchange)+"/bindings/source", fmt.Sprint(exchange, " has ", count, " bindings of links"), func(all []binding) bool {
		found := 0
		for _, b := range all {
			if strings.HasPrefix(b.Destination, "federation: ") {
				found++
			}
		}
		return found == count
	})
}

// Leftover is the buffer of a removed link or shovel.
type Leftover struct {
	ID, Name string
	Messages int
}

// AwaitLeftover waits until an exchange's link, or a shovel, has left a buffer with that many messages.
func (s *Site) AwaitLeftover(name string, messages int) Leftover {
	s.t.Helper()
	matches := func(l Leftover) bool { return l.Name == name && l.Messages == messages }
	all := AwaitList(s, "link-buffers", fmt.Sprint(name, " has left ", messages), func(all []Leftover) bool { return slices.ContainsFunc(all, matches) })
	return all[slices.IndexFunc(all, matches)]
}

type named struct{ Name string }

// awaitNone waits until no name in a list starts with the prefix.
func awaitNone(s *Site, route, prefix string) {
	s.t.Helper()
	AwaitList(s, route, route+" has no "+prefix, func(all []named) bool {
		for _, n := range all {
			if strings.HasPrefix(n.Name, prefix) {
				return false
			}
		}
		return true
	})
}
