package config

import (
	"fmt"
	"time"
)

// protocols are those that have ports of their own, with the usual ports for
// plain and for TLS. A name starts the names of its settings.
var protocols = [...]struct {
	name, title   string
	port, tlsPort int
}{
	{"mqtt", "MQTT", 1883, 8883},
	{"stomp", "STOMP", 61613, 61614},
	{"web-mqtt", "MQTT over WebSocket", 15675, 15676},
	{"web-stomp", "STOMP over WebSocket", 15674, 15673},
	{"web-amqp", "AMQP 1.0 over WebSocket", 15678, 15677},
}

// Protocols are the settings of the ports that are off unless they are set.
type Protocols struct {
	Ports              [len(protocols)]ProtocolPort
	AnonymousLoginUser string

	MQTTVHost            string
	MQTTMaxSessionExpiry time.Duration
}

// ProtocolPort is one protocol's pair of listeners.
type ProtocolPort struct {
	Name          string // such as "web-mqtt"; that of its TLS twin ends in an s
	Addr, TLSAddr string
	ClientCert    string
}

func (p *Protocols) declare() (settings []setting) {
	for i, protocol := range protocols {
		port := &p.Ports[i]
		port.Name = protocol.name
		settings = append(settings,
			setting{port.Name + "-addr", listener(&port.Addr), "off", fmt.Sprintf("Listener for %s, usually on port %d", protocol.title, protocol.port)},
			setting{port.Name + "s-addr", listener(&port.TLSAddr), "off", fmt.Sprintf("Listener for %s with TLS, usually on port %d", protocol.title, protocol.tlsPort)},
			setting{port.Name + "s-client-cert", choice(&port.ClientCert, Optional, Required), Optional, "Whether a client of " + port.Name + "s-addr must show a certificate"},
		)
	}
	settings = append(settings,
		setting{"mqtt-vhost", name(&p.MQTTVHost), "/", "Vhost of MQTT clients whose user name, certificate and port name none"},
		setting{
			"mqtt-max-session-expiry", duration(&p.MQTTMaxSessionExpiry, time.Second, 87600*time.Hour), "87600h",
			"The longest that an MQTT session and its messages are kept after its client has left",
		},
	)
	return append(settings, setting{
		"anonymous-login-user", name(&p.AnonymousLoginUser), "guest",
		"User of MQTT, STOMP and AMQP 1.0 clients that give no login; guest works only from loopback, and none refuses them",
	})
}

// checkTLS refuses a TLS listener that lacks its files, and tells whether there is one.
func (p *Protocols) checkTLS(c *Config) (used bool, err error) {
	for _, port := range p.Ports {
		if port.TLSAddr != "" && (c.TLSCertFile == "" || c.TLSKeyFile == "") {
			return false, fmt.Errorf("%ss-addr needs tls-cert-file and tls-key-file", port.Name)
		}
		if port.ClientCert == Required && c.TLSClientCAFile == "" {
			return false, fmt.Errorf("%ss-client-cert is required, which needs tls-client-ca-file", port.Name)
		}
		used = used || port.TLSAddr != ""
	}
	return used, nil
}
