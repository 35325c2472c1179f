package opstest

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

const fixtureDefinitions = "testdata/v1/definitions.json"

func writeDefinitions(t *testing.T, n *testcluster.Node) {
	expect(t, askBuild(t, n.Binary, n, "import", fixtureDefinitions), 0, "")
}

func checkDefinitions(t *testing.T, n *testcluster.Node) {
	conn, err := amqp.Dial("amqp://ada:lovelace@" + n.Addrs.AMQP + "/shop")
	must(t, err)
	must(t, conn.Close())
	source, err := os.ReadFile(fixtureDefinitions)
	must(t, err)
	_, exported := n.HTTP("GET", "/api/definitions", "")
	var want map[string][]any
	var got map[string]any
	must(t, errors.Join(json.Unmarshal(source, &want), json.Unmarshal([]byte(exported), &got)))
	for kind, objects := range want {
		for _, object := range objects {
			if !includes(got[kind], []any{object}) {
				t.Errorf("%s lacks %v: %v", kind, object, got[kind])
			}
		}
	}
}

// includes tells whether JSON has at least what is wanted, at every depth.
func includes(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if !includes(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := got.([]any)
		for _, wanted := range want {
			if !slices.ContainsFunc(items, func(item any) bool { return includes(item, wanted) }) {
				return false
			}
		}
		return true
	default:
		return got == want
	}
}
