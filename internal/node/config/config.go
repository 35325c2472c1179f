// Package config declares a node's settings, each once, and reads them from
// flags, WARREN_* variables and a TOML file, in that order of precedence.
//
// It may import internal/command.
package config

import (
	"errors"
	"fmt"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

// Config is a node's settings. An empty address turns its listener off.
type Config struct {
	NodeName, DataDir string

	AMQPAddr, AMQPSAddr, HTTPAddr, HTTPSAddr, MetricsAddr string

	Protocols Protocols
	Logins    Logins

	ClusterName, RaftAddr, GossipAddr, AdvertiseHost string
	Expect                                           int
	Join                                             []string
	ClusterSecret                                    string

	DefaultUser, DefaultPassword string
	DefaultVHost                 string
	PasswordHashing              string
	DefinitionsFile              string

	TLSCertFile, TLSKeyFile, TLSClientCAFile string
	AMQPSClientCert, HTTPSClientCert         string
	TLSLoginFrom                             string

	MaxMessageBytes, FrameMaxBytes      int64
	ChannelMax, MaxConnections          int
	Heartbeat, LoginTimeout, AckTimeout time.Duration
	limits                              command.Limits

	MemoryLimit, DiskFreeLimit                         Amount
	MemorySizeBytes                                    int64 // 0: measured
	TrailingLogBytes, SnapshotEveryBytes, SegmentBytes int64 // 0: chosen for the volume

	LogLevel, LogFormat string
	Pprof               bool
	ShutdownTimeout     time.Duration

	// UnknownVariables are the WARREN_* variables that name no setting.
	UnknownVariables []string
}

// Limits are the settings that enter the log with the node's epoch.
func (c *Config) Limits() command.Limits {
	limits := c.limits
	limits.AckTimeout = command.Millis(c.AckTimeout.Milliseconds())
	return limits
}

// Default returns the settings of a node that is given none.
func Default() *Config {
	c := &Config{}
	for _, s := range declare(c) {
		if s.initial == "" {
			continue
		}
		if err := s.value.set(s.initial); err != nil {
			panic(fmt.Sprintf("the default of %s: %v", s.name, err))
		}
	}
	return c
}

const minSecretBytes = 16

// check refuses settings that are each valid but do not fit together.
func (c *Config) check() error {
	if err := c.Logins.check(); err != nil {
		return err
	}
	protocolTLS, err := c.Protocols.checkTLS(c)
	if err != nil {
		return err
	}
	tls := c.AMQPSAddr != "" || c.HTTPSAddr != ""
	switch {
	case c.Expect > 1 && len(c.Join) == 0:
		return fmt.Errorf("expect is %d, so join must list the gossip addresses of the nodes", c.Expect)
	case c.Expect == 1 && len(c.Join) > 0:
		return errors.New("expect is 1, so this node would found a cluster alone: leave out expect to join a running cluster")
	case len(c.Join) > 0 && c.ClusterSecret == "":
		return errors.New("a cluster needs a secret: set WARREN_CLUSTER_SECRET or cluster-secret-file to the same value on every node")
	case c.ClusterSecret != "" && len(c.ClusterSecret) < minSecretBytes:
		return fmt.Errorf("the cluster secret needs at least %d characters: make one with 'openssl rand -hex 32'", minSecretBytes)
	case c.DefaultUser != "guest" && c.DefaultPassword == "":
		return fmt.Errorf("default-user %q needs a password: set WARREN_DEFAULT_PASSWORD or default-password-file", c.DefaultUser)
	case tls && (c.TLSCertFile == "" || c.TLSKeyFile == ""):
		return errors.New("amqps-addr and https-addr need tls-cert-file and tls-key-file")
	case !tls && !protocolTLS && c.TLSCertFile+c.TLSKeyFile+c.TLSClientCAFile != "":
		return errors.New("TLS files are set but nothing would use them: set amqps-addr, https-addr or another TLS listener")
	case c.TLSClientCAFile == "" && (c.AMQPSClientCert == Required || c.HTTPSClientCert == Required):
		return errors.New("requiring client certificates needs tls-client-ca-file")
	case c.Pprof && c.MetricsAddr == "":
		return errors.New("pprof is served on metrics-addr, which is off")
	}
	return nil
}
