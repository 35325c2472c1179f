package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func fileWith(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "rabbitmq.conf")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func loadFrom(environment ...string) (*Config, error) {
	return AddFlags(pflag.NewFlagSet("", pflag.ContinueOnError)).Load(environment)
}

func TestTheVariablesOfRabbitMQsImageCount(t *testing.T) {
	image := []string{"RABBITMQ_DEFAULT_USER=shop", "RABBITMQ_DEFAULT_PASS=secret", "RABBITMQ_DEFAULT_VHOST=orders"}
	c, err := loadFrom(image...)
	if err != nil || c.DefaultUser != "shop" || c.DefaultPassword != "secret" || c.DefaultVHost != "orders" {
		t.Fatalf("%+v: %v", c, err)
	}
	c, err = loadFrom(append(image, "WARREN_DEFAULT_USER=own", "WARREN_DEFAULT_PASSWORD_FILE="+fileWith(t, "other\n"))...)
	if err != nil || c.DefaultUser != "own" || c.DefaultPassword != "other" {
		t.Fatalf("%+v: %v", c, err)
	}
	c, err = loadFrom("RABBITMQ_DEFAULT_USER_FILE="+fileWith(t, "shop\r\n"), "RABBITMQ_DEFAULT_PASS_FILE="+fileWith(t, "secret\n"))
	if err != nil || c.DefaultUser != "shop" || c.DefaultPassword != "secret" {
		t.Fatalf("%+v: %v", c, err)
	}
}

func TestAFileOfRabbitMQIsNamed(t *testing.T) {
	for text, cause := range map[string]string{
		"listeners.tcp.default = 5672\n":               "warren config convert",
		"default_user = admin\ndefault_pass = x\n":     "warren config convert",
		"loopback_users.guest = false\n":               "warren config convert",
		"[\n  {rabbit, [{tcp_listeners, [5672]}]}\n].": "advanced.config",
		"default_user = admin\n":                       `as key = "value"`,
	} {
		if _, err := loadFrom("WARREN_CONFIG=" + fileWith(t, text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestAConvertedFileLoads(t *testing.T) {
	const conf = "\ufeff# ours\r\n" + `listeners.tcp.local = ::1:5673
listeners.tcp.other = 5674
management.tcp.port = 15673 # moved
default_user = shop
default_pass = 'a#b'
heartbeat = 10
Heartbeat=30
consumer_timeout = 60000
vm_memory_high_watermark.relative = 0.7
disk_free_limit.absolute = 2GB
max_message_size = 1M
channel_max = 0
auth_ldap.dn_lookup_bind.password = hidden
cluster_name = $(NAME)
include more.conf
`
	converted, err := Convert(fileWith(t, conf))
	if err != nil {
		t.Fatal(err)
	}
	c, err := loadFrom("WARREN_CONFIG=" + fileWith(t, string(converted.TOML)))
	if err != nil {
		t.Fatal(err)
	}
	if c.AMQPAddr != "[::1]:5673" || c.HTTPAddr != ":15673" || c.DefaultPassword != "a#b" || c.Heartbeat != 30*time.Second ||
		c.AckTimeout != time.Minute || c.MaxMessageBytes != mib || !strings.Contains(string(converted.TOML), "'70%'") {
		t.Errorf("%s", converted.TOML)
	}
	want := []string{"line 3 ", "line 7 ", "channel_max", "auth_ldap", "cluster_name", "line 16 "}
	if len(converted.Notes) != len(want) {
		t.Fatalf("%q", converted.Notes)
	}
	for i, note := range converted.Notes {
		if !strings.Contains(note, want[i]) || strings.Contains(note, "hidden") {
			t.Errorf("note %d is %q", i, note)
		}
	}
}

func TestEveryTranslationNamesASetting(t *testing.T) {
	known := map[string]bool{}
	for _, s := range declare(&Config{}) {
		known[s.name] = true
	}
	for key, translation := range rabbitKeys {
		if !known[translation.setting] {
			t.Error(key)
		}
	}
	for family, name := range rabbitListeners {
		if !known[name] {
			t.Error(family)
		}
	}
}
