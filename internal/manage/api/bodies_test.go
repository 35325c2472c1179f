package api

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func routesWithBodies() (routes []route) {
	for _, rt := range allRoutes() {
		takesBackup := rt.path == "cluster/restore" // which is no JSON, and has a limit of its own
		if rt.method == http.MethodPut || rt.method == http.MethodPost && !takesBackup {
			routes = append(routes, rt)
		}
	}
	return routes
}

// statusOfStart sends a request that never ends, so an answer cannot have waited for the rest.
func (c caller) statusOfStart(method, path, framing, start string) int {
	c.t.Helper()
	conn, err := net.Dial("tcp", c.node.Addrs.HTTP)
	if err != nil {
		c.t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(testcluster.Patience))
	head := fmt.Sprintf("%s /api/%s HTTP/1.1\r\nHost: node\r\nAuthorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n%s\r\n\r\n", method, path, framing)
	go func() { _, _ = io.WriteString(conn, head+start) }() // the node may stop reading
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		c.t.Fatalf("%s %s: %v", method, path, err)
	}
	return response.StatusCode
}

func TestOversizedBodiesAreRefusedUnread(t *testing.T) {
	admin := startNode(t)
	furnish(admin)
	for _, rt := range routesWithBodies() {
		if got := admin.statusOfStart(rt.method, rt.examplePath(), "Content-Length: 4000000000", "{"); got != 413 {
			t.Errorf("%s %s: got %d, want 413", rt.method, rt.path, got)
		}
	}
	chunk := fmt.Sprintf("%x\r\n%s\r\n", 2*maxBodyBytes, strings.Repeat(" ", 2*maxBodyBytes))
	if got := admin.statusOfStart("PUT", "queues/private/q", "Transfer-Encoding: chunked", chunk); got != 413 {
		t.Errorf("a body of unknown length: got %d, want 413", got)
	}
}

func TestASizeMayBeAString(t *testing.T) {
	admin := startNode(t)
	admin.expect("PUT", "cluster/size", `{"size":"three"}`, 400, "not a whole number")
	if quoted, plain := admin.call("PUT", "cluster/size", `{"size":"1"}`), admin.call("PUT", "cluster/size", `{"size":1}`); quoted.body != plain.body {
		t.Errorf("got %s, want %s", quoted.body, plain.body)
	}
}

func TestAChangeOfTheClusterRefusesUnknownKeys(t *testing.T) {
	admin := startNode(t)
	admin.expect("PUT", "cluster/leader", `{"node":"mq2"}`, 400, "use name")
	admin.expect("PUT", "cluster/size", `{"nodes":3}`, 400, "use size")
}

func TestMalformedBodiesAreRefused(t *testing.T) {
	admin := startNode(t)
	furnish(admin)
	before := admin.must("GET", "definitions", "").body
	for _, rt := range routesWithBodies() {
		for _, body := range []string{`{"durable":`, `{} {}`, "\xff\x00\xfe", `[1]`, `"text"`, strings.Repeat("[", 15_000)} {
			admin.expect(rt.method, rt.examplePath(), body, 400, "bad_request")
		}
	}
	if after := admin.must("GET", "definitions", "").body; after != before {
		t.Errorf("refused requests changed the definitions:\n%s\nto\n%s", before, after)
	}
}

// Each field that any route reads gets each odd value, in a body that is otherwise sound.
func TestNoValueOfAFieldFailsTheServer(t *testing.T) {
	admin := startNode(t)
	furnish(admin)
	deep := strings.Repeat(`{"a":`, 100) + "1" + strings.Repeat("}", 100)
	long := `"` + strings.Repeat("x", 300) + `"`
	odd := []string{`null`, `-1`, `1e400`, `"("`, long, `[null]`, `{` + long + `:1}`, deep, `{"headers":{"CC":1},"x-match":7,"x-max-length":"a"}`}
	for path, sound := range map[string]string{
		"PUT queues/private/q":                      `{"durable":true,"auto_delete":false,"arguments":{}}`,
		"PUT exchanges/private/x":                   `{"type":"topic","internal":false,"arguments":{}}`,
		"POST bindings/private/e/amq.match/q/q":     `{"routing_key":"","arguments":{}}`,
		"POST exchanges/private/private/publish":    `{"routing_key":"","properties":{},"payload":"","payload_encoding":"base64"}`,
		"POST exchanges/private/amq.match/explain":  `{"routing_key":"","properties":{},"headers":{}}`,
		"POST queues/private/private/get":           `{"count":1,"truncate":1,"ackmode":"ack_requeue_true","encoding":"auto"}`,
		"POST queues/private/private/redrive":       `{"to":"q","messages":[1]}`,
		"PUT queues/private/private/arguments":      `{"set":{},"remove":["x-a"]}`,
		"PUT users/u":                               `{"password_hash":"","hashing_algorithm":"","tags":"","limits":{}}`,
		"PUT vhosts/v":                              `{"description":"","tags":"","default_queue_type":"classic","metadata":{}}`,
		"PUT permissions/private/private":           `{"configure":"","write":"","read":""}`,
		"PUT topic-permissions/private/private":     `{"exchange":"x","write":"","read":""}`,
		"PUT policies/private/p":                    `{"pattern":"","priority":0,"apply-to":"all","definition":{"max-length":1}}`,
		"PUT user-limits/private/max-connections":   `{"value":1}`,
		"PUT global-parameters/cluster_name":        `{"value":"c"}`,
		"PUT parameters/federation-upstream/%2F/up": `{"value":{}}`,
		"POST definitions":                          `{"users":[],"vhosts":[],"permissions":[],"parameters":[],"policies":[],"queues":[],"exchanges":[],"bindings":[]}`,
	} {
		method, path, _ := strings.Cut(path, " ")
		for field := range parsed[map[string]any](t, sound) {
			for _, value := range odd {
				body := fmt.Sprintf(`%s,%q:%s}`, strings.TrimSuffix(sound, "}"), field, value)
				if got := admin.call(method, path, body); got.status >= 500 {
					t.Errorf("%s %s with %s = %.40s: %d %s", method, path, field, value, got.status, got.body)
				}
			}
		}
	}
	// Whatever was accepted can be listed, exported and imported.
	for _, path := range []string{"queues", "exchanges", "bindings", "users", "vhosts", "policies", "overview"} {
		parsed[any](t, admin.must("GET", path, "").body)
	}
	admin.must("POST", "definitions?dry_run=true", admin.must("GET", "definitions", "").body)
}
