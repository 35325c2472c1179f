package api

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/manage/definitions"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

// shopFile is RabbitMQ 4.2.5's export of a small topology. Its user's password is "till".
const shopFile = "testdata/shop.json"

func readShop(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(shopFile)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// covers tells whether got has all that want has.
func covers(got, want any) bool {
	fields, isObject := want.(object)
	if !isObject {
		return reflect.DeepEqual(got, want)
	}
	held, _ := got.(object)
	for name, value := range fields {
		if !covers(held[name], value) {
			return false
		}
	}
	return true
}

func (c caller) logsInToShop() {
	c.t.Helper()
	conn, err := amqp091.Dial("amqp://cashier:till@" + c.node.Addrs.AMQP + "/shop")
	if err != nil {
		c.t.Fatal(err)
	}
	conn.Close()
	c.as("cashier", "till").shows("vhosts?columns=name", `[{"name":"shop"}]`)
	c.as("cashier", "wrong").expect("GET", "whoami", "", 401, "")
}

func TestRabbitMQsExportComesBackOut(t *testing.T) {
	admin := startNode(t)
	shop := readShop(t)
	admin.expect("POST", "definitions", shop, 204, "")
	admin.logsInToShop()

	exported := admin.must("GET", "definitions", "").body
	got, want := parsed[object](t, exported), parsed[object](t, shop)
	for _, list := range []string{"users", "vhosts", "permissions", "topic_permissions", "parameters", "policies", "queues", "exchanges", "bindings"} {
		for _, entry := range want[list].([]any) {
			if !slices.ContainsFunc(got[list].([]any), func(e any) bool { return covers(e, entry) }) {
				t.Errorf("%s lacks %s, and has %s", list, encoded(t, entry), encoded(t, got[list]))
			}
		}
	}
	for _, document := range []string{shop, exported} {
		report := parsed[definitions.Report](t, admin.must("POST", "definitions?report=true", document).body)
		for list, tally := range report.Counts {
			if tally.Created+tally.Updated > 0 || tally.Skipped > 0 && list != "global_parameters" {
				t.Errorf("a second import: %s: %+v", list, tally)
			}
		}
		admin.shows("definitions", exported)
	}
}

func TestADryRunTellsWhatDiffers(t *testing.T) {
	admin := startNode(t)
	admin.must("POST", "definitions", `{"policies":[{"vhost":"/","name":"p","pattern":"a","definition":{"max-length":1}}],"queues":[{"vhost":"/","name":"q"}]}`)
	const updated = `"updated":1`
	for document, want := range map[string]string{
		`{"policies":[{"vhost":"/","name":"p","pattern":"a","definition":{"max-length":2}}]}`:    updated,
		`{"permissions":[{"vhost":"/","user":"guest","configure":"","write":".*","read":".*"}]}`: updated,
		`{"users":[{"name":"guest","tags":"administrator,other"}]}`:                              updated,
		`{"users":[{"name":"guest","tags":"administrator","password":"other"}]}`:                 updated,
		`{"users":[{"name":"guest","tags":"administrator","limits":{"max-channels":1}}]}`:        updated,
		`{"users":[{"name":"guest","tags":"administrator"}]}`:                                    `"unchanged":1`,
		`{"vhosts":[{"name":"/","description":"other"}]}`:                                        updated,
		`{"queues":[{"vhost":"/","name":"q","durable":false}]}`:                                  "other settings (durable)",
		`{"queues":[{"vhost":"/","name":"q","arguments":{"x-max-length":1}}]}`:                   "other settings (x-max-length)",
	} {
		admin.expect("POST", "definitions?dry_run=true", document, 200, want)
	}
}

func TestAFileImportsTheSameHoweverItWasSaved(t *testing.T) {
	admin := startNode(t)
	shop := readShop(t)
	var tabbed, compact bytes.Buffer
	if json.Indent(&tabbed, []byte(shop), "", "\t") != nil || json.Compact(&compact, []byte(shop)) != nil {
		t.Fatal("the sample is not JSON")
	}
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+shop)))
	admin.must("POST", "definitions", shop)
	want := admin.must("GET", "definitions", "").body
	for _, saved := range []string{"\ufeff" + shop, strings.ReplaceAll(shop, "\n", "\r\n"), "\n" + tabbed.String() + "\n\n", compact.String(), string(wide)} {
		admin.must("DELETE", "vhosts/shop", "")
		admin.must("DELETE", "users/cashier", "")
		admin.must("POST", "definitions", saved)
		admin.shows("definitions", want)
	}
}

func TestAnImportIsCheckedWholeFirst(t *testing.T) {
	admin := startNode(t)
	before := admin.must("GET", "definitions", "").body
	for _, c := range []struct{ list, entry, want string }{
		{"bindings", `{"vhost":"shop","source":"orders","destination":"gone","destination_type":"queue"}`, "queue 'gone' is neither"},
		{"queues", `{"vhost":"shop","name":"bad","arguments":{"x-max-length":"many"}}`, "'bad' in vhost 'shop'"},
		{"queues", `{"vhost":"elsewhere","name":"q"}`, "vhost 'elsewhere' is neither"},
		{"exchanges", `{"vhost":"shop","name":"odd","type":"x-odd"}`, "x-odd"},
		{"exchanges", `{"vhost":"shop","name":"odd","durable":"perhaps"}`, "'odd' in vhost 'shop'"},
		{"policies", `{"vhost":"shop","name":"p","pattern":"(","definition":{"max-length":1}}`, "'p' in vhost 'shop'"},
		{"permissions", `{"vhost":"shop","user":"nobody","configure":"","write":"","read":""}`, "user 'nobody' is neither"},
		{"users", `{"name":"u","password_hash":"not base64!","tags":[]}`, "'u'"},
	} {
		document := parsed[object](t, readShop(t))
		document[c.list] = append(document[c.list].([]any), json.RawMessage(c.entry))
		if got := admin.expect("POST", "definitions", encoded(t, document), 400, c.want); !strings.Contains(got.body, c.list+"[") {
			t.Errorf("%s does not name its list", got.body)
		}
	}
	admin.expect("POST", "definitions", "{\n\"queues\": [,]}", 400, "line 2")
	admin.expect("POST", "definitions?dry-run=true", readShop(t), 400, "dry_run")
	admin.expect("POST", "definitions?dry_run=true", readShop(t), 200, `"queues":{"created":3,`)
	admin.shows("definitions", before)
}

func TestAnImportReportsWhatItLeavesOut(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "queues/%2F/held", `{"durable":false}`)
	got := admin.must("POST", "definitions?report=true", `{
		"queues": [{"vhost":"/","name":"held","durable":true}, {"vhost":"/","name":"new","colour":"red"}],
		"policies": [{"vhost":"/","name":"mirror","pattern":"","definition":{"ha-mode":"all"}}],
		"parameters": [{"vhost":"/","component":"plugin","name":"p","value":{}}],
		"qeueus": []}`).body
	report := parsed[definitions.Report](t, got)
	if len(report.Skipped) != 3 || len(report.Ignored) != 2 {
		t.Errorf("the report is %s", got)
	}
	for _, word := range []string{"'held'", "'mirror'", "plugin", "colour", "qeueus"} {
		if !strings.Contains(got, word) {
			t.Errorf("the report lacks %s: %s", word, got)
		}
	}
	admin.shows("queues?columns=name,durable", `[{"name":"held","durable":false},{"name":"new","durable":true}]`)
}

func TestDefinitionsLoadAtStart(t *testing.T) {
	path, err := filepath.Abs(shopFile)
	if err != nil {
		t.Fatal(err)
	}
	admin := startNode(t, "--definitions-file", path)
	admin.logsInToShop()
	admin.node.Restart()
	admin.logsInToShop()
}

func TestAFaultyFileStopsTheStart(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "definitions.json")
	if err := os.WriteFile(path, []byte(`{"queues":[{"vhost":"none","name":"q"}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	node := testcluster.New(t, 1, "--definitions-file", path).Nodes[0]
	if code := node.Start().Wait(); code == 0 || !strings.Contains(node.Log(), "queues[0] 'q' in vhost 'none'") {
		t.Errorf("exit status %d after:\n%s", code, node.Log())
	}
}
