package config

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

// Values of the settings that are a choice.
const (
	Optional = "optional"
	Required = "required"

	HashPBKDF2       = "pbkdf2"
	HashRabbitSHA256 = "rabbitmq-sha256"

	LogText = "text"
	LogJSON = "json"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
	tib = 1 << 40
)

// setting is a flag, a variable and a key of the file.
type setting struct {
	name    string
	value   value
	initial string
	help    string
}

func (s setting) variable() string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(s.name, "-", "_"))
}

// declare lists every setting, bound to its field of c.
func declare(c *Config) []setting {
	limits := command.DefaultLimits()
	limit := func(name string, field *int, initial int, help string) setting {
		return setting{name, count(field, 1, math.MaxInt32), strconv.Itoa(initial), help}
	}
	return append([]setting{
		{"data-dir", path(&c.DataDir), "./warren-data", "Folder for the log and snapshots"},
		{"node-name", name(&c.NodeName), "", "Name of the node, unique in its cluster; by default the last one used, or the host's name"},

		{"amqp-addr", listener(&c.AMQPAddr), "127.0.0.1:5672", "Listener for AMQP"},
		{"amqps-addr", listener(&c.AMQPSAddr), "off", "Listener for AMQP over TLS, usually on port 5671"},
		{"http-addr", listener(&c.HTTPAddr), "127.0.0.1:15672", "Listener for the HTTP API"},
		{"https-addr", listener(&c.HTTPSAddr), "off", "Listener for the HTTP API over TLS, usually on port 15671"},
		{"metrics-addr", listener(&c.MetricsAddr), "127.0.0.1:15692", "Listener for /metrics, /livez and /readyz"},

		{"expect", clusterSize(&c.Expect), "", "Number of nodes that found a new cluster together"},
		{"join", peers(&c.Join), "", "Gossip addresses of the nodes; this node's own may be among them"},
		{"cluster-secret", secret(&c.ClusterSecret), "", "Secret that authenticates and encrypts traffic between nodes; 16 characters or more"},
		{"cluster-secret-file", secretFile(&c.ClusterSecret), "", "File that holds the cluster secret"},
		{"cluster-name", name(&c.ClusterName), "", "Name of a new cluster"},
		{"raft-addr", address(&c.RaftAddr), "", "Listener for replication; with a cluster secret, port 25672 on all interfaces"},
		{"gossip-addr", address(&c.GossipAddr), "", "Listener for finding nodes, TCP and UDP; with a cluster secret, port 25673 on all interfaces"},
		{"advertise-host", host(&c.AdvertiseHost), "", "Host name or IP address at which the other nodes reach this one"},

		{"default-user", name(&c.DefaultUser), "guest", "First user of a new cluster, an administrator"},
		{"default-password", secret(&c.DefaultPassword), "", "Password of the first user; guest's is guest unless set"},
		{"default-password-file", secretFile(&c.DefaultPassword), "", "File that holds the first user's password"},
		{"default-vhost", name(&c.DefaultVHost), "/", "First virtual host of a new cluster"},
		{"password-hashing", choice(&c.PasswordHashing, HashPBKDF2, HashRabbitSHA256), HashPBKDF2, "Hash for new passwords"},
		{"definitions-file", path(&c.DefinitionsFile), "", "Definitions to import at each start, before clients are served: a file, or a folder of .json files"},

		{"tls-cert-file", path(&c.TLSCertFile), "", "PEM certificate, followed by its intermediates"},
		{"tls-key-file", path(&c.TLSKeyFile), "", "PEM private key, not encrypted"},
		{"tls-client-ca-file", path(&c.TLSClientCAFile), "", "PEM authorities that sign client certificates"},
		{"amqps-client-cert", choice(&c.AMQPSClientCert, Optional, Required), Optional, "Whether an AMQPS client must show a certificate"},
		{"https-client-cert", choice(&c.HTTPSClientCert, Optional, Required), Optional, "Whether an HTTPS client must show a certificate"},
		{"tls-login-from", choice(&c.TLSLoginFrom, "distinguished-name", "common-name", "san-dns", "san-email", "san-uri"), "distinguished-name", "Part of a client certificate that names the user for EXTERNAL"},

		{"max-message-size", size(&c.MaxMessageBytes, 1, 128*mib), "16MiB", "Largest message body"},
		{"frame-max", size(&c.FrameMaxBytes, 4*kib, 128*kib), "128KiB", "Largest frame offered to clients"},
		{"channel-max", count(&c.ChannelMax, 1, math.MaxUint16), "2047", "Channels on one connection"},
		{"heartbeat", duration(&c.Heartbeat, time.Second, 18*time.Hour).orOff(), "60s", "Heartbeat timeout offered to clients"},
		{"login-timeout", duration(&c.LoginTimeout, 100*time.Millisecond, time.Hour), "10s", "Time for a client to log in"},
		{"ack-timeout", duration(&c.AckTimeout, time.Second, 365*24*time.Hour).orOff(), formatDuration(time.Duration(limits.AckTimeout) * time.Millisecond), "Time for a consumer to settle a delivery, unless its queue sets one"},
		limit("max-connections", &c.MaxConnections, 65_536, "Client connections to this node, of all protocols but HTTP"),
		limit("max-queues", &c.limits.Queues, limits.Queues, "Queues in the cluster"),
		limit("max-exchanges", &c.limits.Exchanges, limits.Exchanges, "Exchanges in the cluster"),
		limit("max-bindings", &c.limits.Bindings, limits.Bindings, "Bindings in the cluster"),
		limit("max-consumers-per-channel", &c.limits.ConsumersPerChannel, limits.ConsumersPerChannel, "Consumers on one channel"),
		limit("max-unacked-per-channel", &c.limits.UnackedPerChannel, limits.UnackedPerChannel, "Unsettled deliveries on one channel; further ones wait"),
		limit("max-fan-out", &c.limits.FanOut, limits.FanOut, "Queues that one publish may reach"),
		limit("max-transaction-size", &c.limits.TransactionSize, limits.TransactionSize, "Publishes and settled deliveries in one transaction"),

		{"memory-limit", amount(&c.MemoryLimit, 16*mib), "60%", "Memory use that blocks publishers; a percentage is of memory-size"},
		{"memory-size", size(&c.MemorySizeBytes, 32*mib, 64*tib).orAuto(), "auto", "Memory that the node has; auto is the container's limit, or the machine's memory"},
		{"disk-free-limit", amount(&c.DiskFreeLimit, mib).orAuto(), "auto", "Free disk space that blocks publishers; auto is a quarter of the volume, up to 1GiB"},
		{"trailing-log-size", size(&c.TrailingLogBytes, kib, tib).orAuto(), "auto", "Log kept after a snapshot, for nodes that lag; auto is 1/16 of the volume, up to 64MiB"},
		{"snapshot-every", size(&c.SnapshotEveryBytes, kib, tib).orAuto(), "auto", "Log written between snapshots; auto is 1/16 of the volume, up to 64MiB"},
		{"segment-size", size(&c.SegmentBytes, 64*kib, gib).orAuto(), "auto", "Size of one file of the log; auto is 1/64 of the volume, up to 16MiB"},

		{"log-level", choice(&c.LogLevel, "debug", "info", "warn", "error"), "info", "Least severe records that are logged"},
		{"log-format", choice(&c.LogFormat, LogText, LogJSON), LogText, "Format of the log on standard error"},
		{"pprof", boolean(&c.Pprof), "false", "Serve Go's profiles under /debug/pprof/ on the metrics port, without a login"},
		{"shutdown-timeout", duration(&c.ShutdownTimeout, time.Second, time.Hour), "20s", "Time to close clients and hand over leadership"},
	}, append(c.Protocols.declare(), c.Logins.declare()...)...)
}
