package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// translation turns one of RabbitMQ's values into one of Warren's.
type translation struct {
	setting string
	convert func(value string) (string, error) // nil for the same text
}

var rabbitKeys = map[string]translation{
	"cluster_name":         {"cluster-name", nil},
	"default_user":         {"default-user", nil},
	"default_pass":         {"default-password", nil},
	"default_vhost":        {"default-vhost", nil},
	"anonymous_login_user": {"anonymous-login-user", nil},

	"load_definitions":            {"definitions-file", nil},
	"management.load_definitions": {"definitions-file", nil},
	"definitions.local.path":      {"definitions-file", nil},
	"password_hashing_module":     {"password-hashing", among("rabbit_password_hashing_sha256", HashRabbitSHA256)},

	"ssl_options.certfile":             {"tls-cert-file", nil},
	"ssl_options.keyfile":              {"tls-key-file", nil},
	"ssl_options.cacertfile":           {"tls-client-ca-file", nil},
	"ssl_options.fail_if_no_peer_cert": {"amqps-client-cert", among("true", Required, "false", Optional)},
	"ssl_cert_login_from":              {"tls-login-from", among("common_name", "common-name", "distinguished_name", "distinguished-name")},
	"ssl_cert_login_san_type":          {"tls-login-from", among("dns", "san-dns", "email", "san-email", "uri", "san-uri")},

	"management.ssl.certfile":             {"tls-cert-file", nil},
	"management.ssl.keyfile":              {"tls-key-file", nil},
	"management.ssl.cacertfile":           {"tls-client-ca-file", nil},
	"management.ssl.fail_if_no_peer_cert": {"https-client-cert", among("true", Required, "false", Optional)},

	"auth_oauth2.issuer":                {"oauth-issuer", nil},
	"auth_oauth2.resource_server_id":    {"oauth-resource-server-id", nil},
	"auth_oauth2.scope_prefix":          {"oauth-scope-prefix", nil},
	"auth_oauth2.https.cacertfile":      {"oauth-ca-file", nil},
	"auth_oauth2.jwks_uri":              {"oauth-jwks-url", nil},
	"auth_oauth2.jwks_url":              {"oauth-jwks-url", nil},
	"auth_oauth2.verify_aud":            {"oauth-verify-audience", nil},
	"auth_oauth2.additional_scopes_key": {"oauth-scope-claims", commas},
	"management.oauth_client_id":        {"oauth-client-id", nil},
	"management.oauth_client_secret":    {"oauth-client-secret", nil},
	"management.oauth_scopes":           {"oauth-login-scopes", commas},

	"heartbeat":                {"heartbeat", span("s")},
	"handshake_timeout":        {"login-timeout", span("ms")},
	"consumer_timeout":         {"ack-timeout", span("ms")},
	"channel_max":              {"channel-max", nil},
	"connection_max":           {"max-connections", nil},
	"consumer_max_per_channel": {"max-consumers-per-channel", nil},
	"cluster_queue_limit":      {"max-queues", nil},
	"cluster_exchange_limit":   {"max-exchanges", nil},
	"frame_max":                {"frame-max", rabbitSize},
	"max_message_size":         {"max-message-size", rabbitSize},

	"vm_memory_high_watermark.relative":     {"memory-limit", percentage},
	"vm_memory_high_watermark.absolute":     {"memory-limit", rabbitSize},
	"total_memory_available_override_value": {"memory-size", rabbitSize},
	"disk_free_limit.absolute":              {"disk-free-limit", rabbitSize},

	"log.console.level":     {"log-level", logLevel},
	"log.file.level":        {"log-level", logLevel},
	"log.default.level":     {"log-level", logLevel},
	"log.console.formatter": {"log-format", among("json", LogJSON, "plaintext", LogText)},
}

// rabbitListeners have the setting for each family of keys: FAMILY.NAME with an address, or FAMILY.port and FAMILY.ip.
var rabbitListeners = map[string]string{
	"listeners.tcp": "amqp-addr", "listeners.ssl": "amqps-addr",
	"mqtt.listeners.tcp": "mqtt-addr", "mqtt.listeners.ssl": "mqtts-addr",
	"stomp.listeners.tcp": "stomp-addr", "stomp.listeners.ssl": "stomps-addr",
	"management.tcp": "http-addr", "management.listener": "http-addr", "management.ssl": "https-addr", "prometheus.tcp": "metrics-addr",
	"web_mqtt.tcp": "web-mqtt-addr", "web_mqtt.ssl": "web-mqtts-addr", "web_stomp.tcp": "web-stomp-addr", "web_stomp.ssl": "web-stomps-addr",
}

// rabbitAdvice says what takes the place of the keys with a prefix.
var rabbitAdvice = [][2]string{
	{"cluster_formation.", "nodes find each other by join, expect and cluster-secret"},
	{"cluster_partition_handling", "a minority always stops, and there is nothing to set"},
	{"loopback_users", "guest works only from loopback, so set default-user for other hosts"},
	{"default_user_tags.", "the first user is an administrator"},
	{"default_permissions.", "the first user has every permission in the first vhost"},
	{"default_queue_type", "every queue is replicated, and a vhost has its own default type"},
	{"default_", "put users, policies and limits in definitions-file"},
	{"disk_free_limit.relative", "disk-free-limit is a size, or a share of the volume"},
	{"definitions.", "definitions-file is imported at each start"},
	{"auth_backends.", "login-order has the sources of logins"},
	{"auth_oauth2.", "set it by the table at the end of the manual's page on OAuth"},
	{"auth_ldap.", "set it by hand among the settings that start with ldap-"},
	{"auth_", "see the manual's page on security for the ways to log in"},
	{"ssl_options.", "Warren has TLS 1.2 and 1.3 with safe ciphers, and verifies any client certificate against tls-client-ca-file"},
	{"log.", "Warren logs to standard error"},
	{"quorum_queue.", "all queues share one log"},
	{"raft.", "all queues share one log"},
	{"stream.", "streams are read over AMQP, and the stream protocol is not served"},
	{"management.", "Warren has no such setting"},
	{"vm_memory", "Warren has memory-limit alone"},
}

func adviceFor(key string) (advice string, found bool) {
	i := slices.IndexFunc(rabbitAdvice, func(a [2]string) bool { return strings.HasPrefix(key, a[0]) })
	if i < 0 {
		return "Warren has no such setting", false
	}
	return rabbitAdvice[i][1], true
}

// listenerOf finds the family of a key, and what follows it.
func listenerOf(key string) (family, last string) {
	if _, found := rabbitListeners[key]; found {
		return key, ""
	}
	i := max(strings.LastIndex(key, "."), 0)
	if _, found := rabbitListeners[key[:i]]; found {
		return key[:i], key[i+1:]
	}
	return "", ""
}

func isRabbitKey(key string) bool {
	_, translated := rabbitKeys[key]
	_, advised := adviceFor(key)
	family, _ := listenerOf(key)
	return translated || family != "" || advised && strings.Contains(key, ".")
}

func translateRabbitKey(key, value string, all map[string]string) (setting, text string, err error) {
	t, known := rabbitKeys[key]
	family, last := listenerOf(key)
	isList := strings.Contains(family, "listeners")
	switch {
	case strings.Contains(value, "$("):
		return "", "", errors.New("the settings file takes no variables, so set the WARREN_ variable of the setting")
	case known && t.convert == nil:
		return t.setting, value, nil
	case known:
		text, err = t.convert(value)
		return t.setting, text, err
	case isList:
		return rabbitListeners[family], rabbitAddress(value), nil
	case family != "" && (last == "port" || last == "ip"):
		port := cmp.Or(all[family+".port"], map[string]string{"management.tcp": "15672", "prometheus.tcp": "15692"}[family])
		return rabbitListeners[family], net.JoinHostPort(all[family+".ip"], port), nil
	default:
		advice, _ := adviceFor(key)
		return "", "", errors.New(advice)
	}
}

// rabbitAddress reads a port, or a host and a port. RabbitMQ puts no brackets round an IPv6 address.
func rabbitAddress(value string) string {
	if strings.EqualFold(value, "none") {
		return "off"
	}
	i := strings.LastIndex(value, ":")
	return net.JoinHostPort(strings.Trim(value[:max(i, 0)], "[]"), value[i+1:])
}

// among takes pairs of RabbitMQ's word and Warren's.
func among(pairs ...string) func(string) (string, error) {
	return func(value string) (string, error) {
		for pair := range slices.Chunk(pairs, 2) {
			if strings.EqualFold(pair[0], value) {
				return pair[1], nil
			}
		}
		return "", fmt.Errorf("there is nothing like %q in Warren", value)
	}
}

func commas(words string) (string, error) { return strings.Join(strings.Fields(words), ","), nil }

var logLevel = among("debug", "debug", "info", "info", "notice", "info", "warning", "warn", "error", "error", "critical", "error")

func span(unit string) func(string) (string, error) {
	return func(value string) (string, error) {
		if _, err := strconv.ParseUint(value, 10, 63); err != nil {
			return "", fmt.Errorf("%q is no whole number", value)
		}
		if value == "0" {
			return "off", nil
		}
		return value + unit, nil
	}
}

var rabbitSizeForm = regexp.MustCompile(`^\d+(\.\d+)?\s*([kmgt](i?b?))?$`)

// rabbitSize follows RabbitMQ, to which MB is decimal, and both M and MiB are binary.
func rabbitSize(value string) (string, error) {
	value = strings.ToLower(value)
	parts := rabbitSizeForm.FindStringSubmatch(value)
	if parts == nil {
		return "", fmt.Errorf("%q is no size, such as 512MiB", value)
	}
	if parts[2] != "" && parts[3] == "" {
		value += "ib"
	}
	bytes, err := humanize.ParseBytes(value)
	return strconv.FormatUint(bytes, 10), err
}

func percentage(value string) (string, error) {
	share, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return "", fmt.Errorf("%q is no number such as 0.6", value)
	}
	return strconv.FormatFloat(share*100, 'g', 6, 64) + "%", nil
}
