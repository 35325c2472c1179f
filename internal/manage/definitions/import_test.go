package definitions_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/manage/definitions"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// broker is a real node, reached over HTTP.
type broker struct {
	t    *testing.T
	node *testcluster.Node
}

func (b broker) load(document string) (report definitions.Report) {
	b.t.Helper()
	status, answer := b.node.HTTP("POST", "/api/definitions?report=true", document)
	if status != 200 || json.Unmarshal([]byte(answer), &report) != nil {
		b.t.Fatalf("the import got %d %s", status, answer)
	}
	return report
}

func (b broker) shows(path, want string) {
	b.t.Helper()
	if status, got := b.node.HTTP("GET", "/api/"+path, ""); status != 200 || got != want {
		b.t.Errorf("GET %s: %d\n got %s\nwant %s", path, status, got, want)
	}
}

// shovelAndQueues has so many queues before the shovel's own that a shovel which started first would declare those.
func shovelAndQueues(vhost string) (shovel, queues string) {
	shovel = fmt.Sprintf(`"parameters":[{"vhost":"/","component":"shovel","name":"s","value":
		{"src-uri":"amqp:///%[1]s","src-queue":"source","dest-uri":"amqp:///%[1]s","dest-queue":"target"}}]`, vhost)
	var filler strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&filler, `{"vhost":%q,"name":"filler-%d"},`, vhost, i)
	}
	return fmt.Sprintf(`"vhosts":[{"name":%q}],"permissions":[{"vhost":%[1]q,"user":"guest","configure":".*","write":".*","read":".*"}],%s`, vhost, shovel),
		fmt.Sprintf(`"queues":[%s{"vhost":%q,"name":"target","arguments":{"x-max-length":7}}]`, &filler, vhost)
}

func (b broker) shovelFindsItsQueue(vhost string) {
	b.t.Helper()
	testcluster.Eventually(b.t, "the shovel runs", func() error {
		if _, answer := b.node.HTTP("GET", "/api/shovels", ""); !strings.Contains(answer, `"running"`) {
			return fmt.Errorf("the shovels are %s", answer)
		}
		return nil
	})
	b.shows("queues/"+vhost+"/target?columns=arguments", `{"arguments":{"x-max-length":7}}`)
}

func TestImport(t *testing.T) {
	t.Parallel()
	node := testcluster.Start(t, 1).Nodes[0]
	for name, test := range map[string]func(broker){
		"the report names the changes":         theReportNamesTheChanges,
		"a likely mistake is refused":          aLikelyMistakeIsRefused,
		"what does not say is durable":         whatDoesNotSayIsDurable,
		"a shovel starts after its queues":     aShovelStartsAfterItsQueues,
		"an export by rabbitmqctl":             anExportByRabbitmqctl,
		"a mirroring policy keeps its queues":  aMirroringPolicyKeepsItsQueues,
		"an exchange of a plugin is passed by": anExchangeOfAPluginIsPassedBy,
	} {
		t.Run(name, func(t *testing.T) { test(broker{t, node}) })
	}
}

func whatDoesNotSayIsDurable(b broker) {
	const entries = `[{"vhost":"d","name":"a"},{"vhost":"d","name":"b","durable":null,"colour":"red"},{"vhost":"d","name":"c","durable":"false"}]`
	b.load(`{"vhosts":[{"name":"d"}],"queues":` + entries + `,"exchanges":` + entries + `}`)
	for name, want := range map[string]string{"a": "true", "b": "true", "c": "false"} {
		b.shows("queues/d/"+name+"?columns=durable", `{"durable":`+want+`}`)
		b.shows("exchanges/d/"+name+"?columns=durable", `{"durable":`+want+`}`)
	}
}

func aShovelStartsAfterItsQueues(b broker) {
	shovel, queues := shovelAndQueues("far")
	b.load("{" + shovel + "," + queues + "}")
	b.shovelFindsItsQueue("far")
}

func anExportByRabbitmqctl(b broker) {
	const binding = `"bindings":[{"vhost":"ctl","source":"amq.topic","destination":"mine","destination_type":"queue","routing_key":"a","arguments":{}}]`
	report := b.load(`{"rabbit_version":"3.8.9",
		"vhosts":[{"name":"ctl","limits":[["max-queues",50.0]],"metadata":{"description":"x","tags":[]}}],
		"users":[{"name":"old","password_hash":"","hashing_algorithm":null,"tags":"management,monitoring","limits":[]}],
		"global_parameters":[{"name":"g","value":[["a",[1,2]]]},{"name":"cluster_tags","value":[]}],
		"parameters":[{"vhost":"ctl","component":"operator_policy","name":"cap","value":[["pattern","^q"],["definition",[["max-length",5]]]]}],
		"exchanges":[{"vhost":"ctl","name":"amq.rabbitmq.log","type":"topic"}],
		"queues":[{"vhost":"ctl","name":"q","type":"classic","arguments":{"x-queue-type":"undefined"}}],` + binding + `}`)
	if len(report.Skipped) != 2 || !strings.Contains(report.Skipped[1].Reason, "exclusive") {
		b.t.Errorf("skipped %v", report.Skipped)
	}
	b.shows("vhost-limits/ctl?columns=value", `[{"value":{"max-queues":50}}]`)
	b.shows("users/old?columns=tags", `{"tags":["management","monitoring"]}`)
	b.shows("global-parameters/g?columns=value", `{"value":{"a":[1,2]}}`)
	b.shows("queues/ctl/q?columns=effective_policy_definition", `{"effective_policy_definition":{"max-length":5}}`)

	if status, answer := b.node.HTTP("POST", "/api/definitions", "{"+binding+"}"); status != 400 {
		b.t.Errorf("a typed file with a binding to no queue got %d %s", status, answer)
	}
}

func aMirroringPolicyKeepsItsQueues(b broker) {
	b.load(`{"vhosts":[{"name":"ha"}],
		"policies":[{"vhost":"ha","name":"p","pattern":"","apply-to":"all","definition":{"ha-mode":"all","max-length":1}}],
		"queues":[{"vhost":"ha","name":"classic"},{"vhost":"ha","name":"quorum","type":"quorum"}]}`)
	b.shows("queues/ha?columns=name,policy", `[{"name":"classic","policy":"p"},{"name":"quorum"}]`)
}

func anExchangeOfAPluginIsPassedBy(b broker) {
	report := b.load(`{"vhosts":[{"name":"plugin"}],"queues":[{"vhost":"plugin","name":"q"}],
		"exchanges":[{"vhost":"plugin","name":"dice","type":"x-random"}],
		"bindings":[{"vhost":"plugin","source":"dice","destination":"q","destination_type":"queue"}]}`)
	if len(report.Skipped) != 2 || !strings.Contains(report.Skipped[0].Reason, "x-random") || report.Counts["queues"].Created != 1 {
		b.t.Errorf("the report is %+v", report)
	}
}

func theReportNamesTheChanges(b broker) {
	b.load(`{"vhosts":[{"name":"r"}],"queues":[{"vhost":"r","name":"old"}]}`)
	report := b.load(`{"users":[{"name":"new"}],"vhosts":[{"name":"r","description":"x"}],"queues":[{"vhost":"r","name":"old"},{"vhost":"r","name":"q"}]}`)
	if got, want := fmt.Sprint(report.Changes), "[{vhosts  r updated} {users  new created} {queues r q created}]"; got != want {
		b.t.Errorf("the changes are %s, not %s", got, want)
	}
}

func aLikelyMistakeIsRefused(b broker) {
	for _, c := range []struct{ path, document, want string }{
		{"", `{"name":"shop","dependencies":{}}`, "none of the lists"},
		{"/%2F", `{"queues":[{"vhost":"a","name":"q"},{"vhost":"b","name":"q"}]}`, "vhosts 'a' and 'b'"},
		{"", `{"users":[{"name":"guest","tags":"management"}]}`, "no user with the tag administrator"},
		{"", `{"users":[{"name":"guest","tags":"administrator","password_hash":""}]}`, "no user with the tag administrator"},
	} {
		if status, answer := b.node.HTTP("POST", "/api/definitions"+c.path, c.document); status != 400 || !strings.Contains(answer, c.want) {
			b.t.Errorf("%s got %d %s", c.document, status, answer)
		}
	}
}

func TestAtStartAShovelWaitsForTheQueuesOfALaterFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shovel, queues := shovelAndQueues("far")
	for name, lists := range map[string]string{"1-shovel.json": shovel, "2-queues.json": queues} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("{"+lists+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	broker{t, testcluster.Start(t, 1, "--definitions-file", dir).Nodes[0]}.shovelFindsItsQueue("far")
}

func TestAtStartAFileMayLockTheAdministratorOut(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "definitions.json")
	if err := os.WriteFile(path, []byte(`{"users":[{"name":"guest","tags":"administrator","password_hash":""}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	node := testcluster.New(t, 1, "--definitions-file", path).Nodes[0]
	node.Start()
	node.AwaitLog("imported definitions")
	testcluster.Eventually(t, "guest is locked out", func() error {
		if status, answer := node.HTTP("GET", "/api/whoami", ""); status != 401 {
			return fmt.Errorf("got %d %s", status, answer)
		}
		return nil
	})
}
