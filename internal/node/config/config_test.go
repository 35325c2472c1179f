package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"github.com/warren-broker/warren/internal/command"
)

const aSecret = "0123456789abcdef-secret"

func write(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "warren.toml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func load(t *testing.T, file, environment, flags string) (*Config, error) {
	t.Helper()
	set := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	f := AddFlags(set)
	if err := set.Parse(append(strings.Fields(flags), "--config", write(t, file))); err != nil {
		t.Fatal(err)
	}
	return f.Load(strings.Fields(environment))
}

func mustLoad(t *testing.T, file, environment, flags string) *Config {
	t.Helper()
	c, err := load(t, file, environment, flags)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestFlagsBeatVariablesBeatTheFile(t *testing.T) {
	c := mustLoad(t, "max-queues = 1\nmax-exchanges = 1\nmax-bindings = 1\njoin = ['a', 'b']\ncluster-secret = 'in-the-file-and-long'",
		"WARREN_MAX_QUEUES=2 WARREN_MAX_EXCHANGES=2 WARREN_MAX_BINDINGS= WARREN_CLUSTER_SECRET=in-a-variable-and-long",
		"--max-queues 3 --join c:1 --join d,[::1]:2 --pprof --cluster-secret-file "+write(t, aSecret))
	want := command.DefaultLimits()
	want.Queues, want.Exchanges, want.Bindings = 3, 2, 1
	if c.Limits() != want || !slices.Equal(c.Join, []string{"c:1", "d", "[::1]:2"}) || c.ClusterSecret != aSecret || !c.Pprof {
		t.Errorf("%+v", c)
	}
}

func TestEveryLimitHasASetting(t *testing.T) {
	if got := Default().Limits(); got != command.DefaultLimits() {
		t.Errorf("%+v", got)
	}
}

func TestUnits(t *testing.T) {
	c := mustLoad(t, "max-message-size = '1.5 mib'\nframe-max = 8_192\nack-timeout = 0\nheartbeat = '1m 30s'",
		"WARREN_MEMORY_LIMIT=25% WARREN_DISK_FREE_LIMIT=2GB", "--http-addr off")
	got := []any{c.MaxMessageBytes, c.FrameMaxBytes, c.AckTimeout, c.Heartbeat, c.MemoryLimit.Of(400), c.DiskFreeLimit.Of(1), c.HTTPAddr}
	want := []any{int64(3 << 19), int64(8192), time.Duration(0), 90 * time.Second, int64(100), int64(2e9), ""}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	for _, c := range []struct{ file, environment, flags, want string }{
		{file: "# note\r\n\r\nmax-queue = 1", want: `warren.toml:3: unknown setting "max-queue"`},
		{file: "\nheartbeat = 60", want: `warren.toml:2: heartbeat: "60" is not a valid time`},
		{file: "\nheartbeat = 60s", want: "warren.toml:2: "},
		{file: "\n[tls]\ncert = 'a'", want: `warren.toml:2: "tls" starts a section`},
		{file: "listeners.tcp = 5672", want: "warren.toml:1: "},
		{file: "pprof = true\npprof = true", want: "warren.toml:2: "},
		{file: "max_queues = 1\nmax-queues = 2", want: "warren.toml:2: max-queues is set twice"},
		{file: "data-dir = ['a']", want: "not a list"},
		{file: "memory-limit = 0.6", want: "1% to 99%"},
		{file: "max-queues = 'many'", flags: "--max-queues 1", want: "warren.toml:1: max-queues"},
		{environment: "WARREN_MAX_MESSAGE_SIZE=129MiB", want: "WARREN_MAX_MESSAGE_SIZE: "},
		{environment: "WARREN_MEMORY_LIMIT=1,5GiB", want: "WARREN_MEMORY_LIMIT: "},
		{environment: "WARREN_CLUSTER_SECRET=short", want: "at least 16"},
		{environment: "WARREN_CLUSTER_SECRET=" + aSecret + " WARREN_CLUSTER_SECRET_FILE=f", want: "keep one"},
		{flags: "--cluster-secret " + aSecret, want: "use WARREN_CLUSTER_SECRET or --cluster-secret-file"},
		{flags: "--amqp-addr 5672", want: "--amqp-addr: "},
		{flags: "--expect 2", want: "1, 3 or 5"},
		{flags: "--expect 3", want: "join must list"},
		{flags: "--expect 3 --join a,b", want: "needs a secret"},
		{flags: "--default-user ann", want: "needs a password"},
		{flags: "--amqps-addr :5671", want: "tls-cert-file"},
		{flags: "--tls-cert-file a", want: "nothing would use them"},
		{flags: "--amqps-client-cert required", want: "tls-client-ca-file"},
	} {
		_, err := load(t, c.file, c.environment, c.flags)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), aSecret) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "node-name = 'zürich'\nlog-level = 'warn'\n"
	want := mustLoad(t, clean, "WARREN_CLUSTER_SECRET="+aSecret, "")
	for name, save := range map[string]func(string) string{
		"BOM":         func(s string) string { return "\ufeff" + s },
		"CRLF":        strings.NewReplacer("\n", "\r\n").Replace,
		"blank lines": strings.NewReplacer("\n", " \n\t\n").Replace,
		"spelling":    strings.NewReplacer("log-level", "LOG_LEVEL", "warn", "Warn").Replace,
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		got, err := load(t, save(clean), "", "--cluster-secret-file "+write(t, save(aSecret+"\n")))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestKubernetesServiceVariablesAreIgnored(t *testing.T) {
	c := mustLoad(t, "", "WARREN_PORT=tcp://10.0.0.1:5672 WARREN_PORT_5672_TCP_ADDR=10.0.0.1 WARREN_SERVICE_HOST=10.0.0.1 "+
		"WARREN_SERVICE_PORT_AMQP=5672 WARREN_METRICS_PORT=tcp://10.0.0.1:15692 WARREN_DATADIR=/data", "")
	if !slices.Equal(c.UnknownVariables, []string{"WARREN_DATADIR"}) {
		t.Error(c.UnknownVariables)
	}
}
