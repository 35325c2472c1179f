//go:build helm

// Package helm checks the chart without a cluster. Each file in warren/ci turns some options on.
package helm

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/warren-broker/warren/internal/node/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func helm(t *testing.T, args ...string) []byte {
	t.Helper()
	var problems bytes.Buffer
	cmd := exec.Command("helm", args...)
	cmd.Stderr = &problems
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("helm %s: %v\n%s%s", strings.Join(args, " "), err, out, &problems)
	}
	return out
}

// render returns the objects of each kind as lines of JSON, with the data of Secrets decoded.
func render(t *testing.T, args ...string) map[string]string {
	t.Helper()
	kinds := map[string]string{}
	objects := yaml.NewDecoder(bytes.NewReader(helm(t, append([]string{"template", "shop", "warren", "-n", "prod"}, args...)...)))
	for {
		var object map[string]any
		if err := objects.Decode(&object); errors.Is(err, io.EOF) {
			return kinds
		} else if err != nil {
			t.Fatal(err)
		}
		kind := object["kind"].(string)
		kinds[kind] += string(must(json.Marshal(object))) + "\n"
		data, _ := object["data"].(map[string]any)
		for key, value := range data {
			kinds[key] = value.(string)
			if kind == "Secret" {
				kinds[key] = string(must(base64.StdEncoding.DecodeString(kinds[key])))
			}
		}
	}
}

// expectations has, for each file of values, texts that a kind or a file must have, or with "!" lack.
var expectations = map[string]map[string][]string{
	"default": {
		"StatefulSet":         {`"replicas":3`, `"Parallel"`, "preferredDuringScheduling", "topology.kubernetes.io/zone", `"automountServiceAccountToken":false`},
		"Service":             {`"publishNotReadyAddresses":true`, `"port":5672`, `!"port":5671`, "!mqtt", "!stomp"},
		"Secret":              {"shop-warren-admin", "shop-warren-cluster", "!imports"},
		"PodDisruptionBudget": {`"maxUnavailable":1`},
		"Job":                 {`["prepare-replicas","3","shop-warren-headless.prod.svc.cluster.local"]`, `"key":"warren.toml","name":"shop-warren"`, `!"app.kubernetes.io/component":"node"`},
		"warren.toml":         {"expect = 3", "!definitions"},
	},
	"offline": {"StatefulSet": {`"args":["idle"]`, `"OnDelete"`, "readinessProbe", "!livenessProbe", "!startupProbe"}},
	"blank":   {"StatefulSet": {"podAntiAffinity", `"storageClassName":""`, "checksum/settings"}},
	"single":  {"warren.toml": {"!expect", "shop-warren-0.shop-warren-headless"}},
	"placement": {
		"StatefulSet": {`"serviceName":"mq-headless"`, "registry.example/warren:1.2.3", `"storageClassName":"fast"`, `"team":"shop"`, `"owner":"shop"`,
			"nodeAffinity", `"podAntiAffinity":{"required`, `"topologyKey":"rack"`, "!runAsUser"},
		"Job":                 {`"pool":"brokers"`, `"imagePullSecrets"`, `"tolerations"`, `"priorityClassName":"high"`},
		"PodDisruptionBudget": {"!kind"},
	},
	"secrets": {"Secret": {"!kind"}, "StatefulSet": {`"key":"word"`, `"name":"login"`, `"key":"shared"`, `"name":"peers"`}},
	"tls":     {"Service": {`"port":5671`, `"port":5672`}, "warren.toml": {`amqps-addr = ":5671"`}},
	"tls-only": {
		"Service":     {`"port":15671`, `!"port":5672`, `!"port":15672`, `"port":8883`, `!"port":1883`},
		"warren.toml": {`amqp-addr = "127.0.0.1:5672"`, `amqps-client-cert = "required"`, `mqtt-addr = "127.0.0.1:1883"`, `mqtts-client-cert = "required"`},
		"Pod":         {"amqps://shop-warren.prod.svc:5671", "WARREN_CERT_FILE"},
	},
	"protocols": {
		"Service":       {`"name":"mqtt","port":1883`, `"name":"stomps","port":61614`, `"name":"web-amqp","port":15678`},
		"StatefulSet":   {`"containerPort":15676,"name":"web-mqtts"`},
		"NetworkPolicy": {`"port":61613`},
		"warren.toml":   {`web-stomp-addr = ":15674"`, `web-stomps-addr = ":15673"`, "!client-cert"},
	},
	"definitions": {"2-inline.json": {`"x-max-length":10000000`}, "StatefulSet": {`"name":"exported"`, "shop-warren-imports"}},
	"federation": {
		"3-federation.json": {`{"max-hops":2,"uri":{"$file":"/etc/warren/secrets/upstreams/east"}}`, "amqps://b.example", `"pattern":"^events\\."`},
		"StatefulSet":       {`"path":"upstreams/east"`, "!upstreams/north"},
	},
	"settings": {"warren.toml": {"max-queues = 2000000", `heartbeat = "off"`, "pprof = false"}, "StatefulSet": {"GOMAXPROCS", "/etc/warren/authorities", `"terminationGracePeriodSeconds":60`}},
	"network": {
		"Service":       {"LoadBalancer", `"scope":"internal"`},
		"Ingress":       {`"host":"mq.example"`, `"secretName":"site"`, `"ingressClassName":"public"`},
		"NetworkPolicy": {`"protocol":"UDP"`, `"role":"monitoring"`, `!"podSelector":{}`, `!"from":[]`},
		"warren.toml":   {".svc.kube.example"},
	},
	"logins": {
		"warren.toml": {`"cn=ops,dc=example -> tag:administrator read:%2F/*"`, `oauth-client-id = "warren-ui"`, `proxy-protocol-from = ["10.0.0.0/24"]`},
		"StatefulSet": {`"path":"oauth-ca.crt"`, `"name":"ui-client"`, `"path":"ldap-ca.crt"`, `"path":"ldap-bind-password"`},
	},
	"monitoring": {"ServiceMonitor": {`"interval":"15s"`, `"release":"prometheus"`}, "PrometheusRule": {`"alert":"WarrenNoLeader"`, "{{ $labels.instance }}"}},
}

func TestEachOptionLintsAndRenders(t *testing.T) {
	files := map[string]string{"default": "warren/values.yaml"}
	for _, file := range must(filepath.Glob("warren/ci/*")) {
		files[strings.TrimSuffix(filepath.Base(file), "-values.yaml")] = file
	}
	if len(files) != len(expectations) {
		t.Errorf("%d files of values, but %d expectations", len(files), len(expectations))
	}
	for name, expected := range expectations {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			helm(t, "lint", "--strict", "warren", "--values", files[name])
			rendered := render(t, "--values", files[name])
			for kind, texts := range expected {
				for _, text := range texts {
					if text, lacks := strings.CutPrefix(text, "!"); strings.Contains(rendered[kind], text) == lacks {
						t.Errorf("%s should have %s: %v\n%s", kind, text, !lacks, rendered[kind])
					}
				}
			}
			expectUsable(t, rendered["warren.toml"])
		})
	}
}

func expectUsable(t *testing.T, settings string) {
	dir := t.TempDir()
	secret := "sixteen characters"
	for name, text := range map[string]string{"warren.toml": strings.ReplaceAll(settings, "/etc/warren/secrets", dir), "password": secret, "cluster-secret": secret,
		"oauth-client-secret": secret, "ldap-bind-password": secret} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := config.AddFlags(new(pflag.FlagSet)).Load([]string{"WARREN_CONFIG=" + filepath.Join(dir, "warren.toml")}); err != nil {
		t.Errorf("a node refuses the settings: %v", err)
	}
}

func TestOnlyAChangeOfSettingsRestartsThePods(t *testing.T) {
	pods := func(value string) string {
		_, template, _ := strings.Cut(render(t, "--set", value)["StatefulSet"], `"template"`)
		return template
	}
	usual := pods("replicaCount=3")
	for value, restarts := range map[string]bool{"replicaCount=1": false, "replicaCount=5": false, "settings.pprof=true": true} {
		if (pods(value) != usual) != restarts {
			t.Errorf("%s should restart the pods: %v", value, restarts)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for value, reason := range map[string]string{
		"replicaCount=2":                     "1, 3, 5",
		"auth.username=guest":                "cannot be guest",
		"image.tag=20261226":                 "want string",
		"image.repository=r:5000/warren:1":   "put that in image.tag",
		"persistence.size=10GB":              "Mi|Gi",
		"terminationGracePeriodSeconds=null": "terminationGracePeriodSeconds",
		"tls=null":                           "missing property 'tls'",
		"protocols.mqqt=true":                "mqqt",
		"replicas=3":                         "replicas",
		"tls.enabled=true":                   "enabled",
		"settings.max-mesage-size=1":         "max-mesage-size",
		"settings.expect=3":                  "expect",
		"tls.only=true":                      "need tls.existingSecret",
		"tls.requireClientCert=true":         "needs tls.clientCASecret",
		"ingress.enabled=true":               "needs ingress.host",
		"federation.exchanges=events":        "needs federation.upstreams",
		"federation.upstreams.east.key=word": "needs either uri or existingSecret",
		"fullnameOverride=1st":               "cannot name the Services",
	} {
		out, err := exec.Command("helm", "template", "warren", "--set", value).CombinedOutput()
		if err == nil || !strings.Contains(string(out), reason) {
			t.Errorf("%s: want a refusal with %q, got %v: %.400s", value, reason, err, out)
		}
	}
}

// The chart sets these itself, from other values.
var chartSettings = strings.Fields(`config data-dir node-name amqp-addr amqps-addr http-addr https-addr metrics-addr
	expect join cluster-secret cluster-secret-file raft-addr gossip-addr advertise-host default-user default-password
	oauth-issuer oauth-resource-server-id oauth-ca-file oauth-client-id oauth-client-secret oauth-client-secret-file
	ldap-urls ldap-ca-file ldap-groups ldap-bind-password ldap-bind-password-file proxy-protocol-from proxy-protocol-listeners
	default-password-file definitions-file tls-cert-file tls-key-file tls-client-ca-file amqps-client-cert https-client-cert memory-size
	mqtt-addr mqtts-addr mqtts-client-cert stomp-addr stomps-addr stomps-client-cert
	web-mqtt-addr web-mqtts-addr web-mqtts-client-cert web-stomp-addr web-stomps-addr web-stomps-client-cert
	web-amqp-addr web-amqps-addr web-amqps-client-cert`)

func TestTheSchemaKnowsEverySetting(t *testing.T) {
	type node struct{ Properties map[string]node }
	var schema node
	if err := json.Unmarshal(must(os.ReadFile("warren/values.schema.json")), &schema); err != nil {
		t.Fatal(err)
	}
	allowed, flags := schema.Properties["settings"].Properties, new(pflag.FlagSet)
	config.AddFlags(flags)
	flags.VisitAll(func(f *pflag.Flag) {
		if _, listed := allowed[f.Name]; listed == slices.Contains(chartSettings, f.Name) {
			t.Errorf("%s must be either under settings in values.schema.json or in chartSettings", f.Name)
		}
		delete(allowed, f.Name)
	})
	for name := range allowed {
		t.Errorf("values.schema.json allows %s, which is no setting", name)
	}
	manual := string(must(os.ReadFile("../../docs/how-to/deployment.md")))
	for name := range schema.Properties {
		if name != "global" && name != "enabled" && !strings.Contains(manual, "`"+name) {
			t.Errorf("docs/how-to/deployment.md does not describe %s", name)
		}
	}
}
