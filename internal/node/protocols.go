package node

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"github.com/warren-broker/warren/internal/auth/certs"
	"github.com/warren-broker/warren/internal/node/config"
	"github.com/warren-broker/warren/transport"
	"github.com/warren-broker/warren/transport/amqp10"
	"github.com/warren-broker/warren/transport/mqtt"
	"github.com/warren-broker/warren/transport/stomp"
	"github.com/warren-broker/warren/transport/websocket"
)

// speaker is what serves the ports of one of config.Protocols.
type speaker struct {
	protocol transport.Protocol
	web      *websocket.Options // nil for plain TCP
}

// speakers are by the name in the settings.
func speakers(settings *config.Protocols) map[string]speaker {
	mqttProtocol := mqtt.NewProtocol(mqtt.Options{VHost: settings.MQTTVHost, MaxSessionExpiry: settings.MQTTMaxSessionExpiry})
	return map[string]speaker{
		"web-amqp":  {amqp10.Protocol, &websocket.AMQP10},
		"stomp":     {stomp.Protocol, nil},
		"web-stomp": {stomp.WebProtocol, &stomp.WebSocket},
		"mqtt":      {mqttProtocol, nil},
		"web-mqtt":  {mqttProtocol, &websocket.MQTT},
	}
}

// protocolListener is a bound port of one of config.Protocols.
type protocolListener struct {
	net.Listener
	protocol string
}

// listenForProtocols binds the ports that are set. Files is nil without TLS.
func (l *listeners) listenForProtocols(settings *config.Config, files *certs.Reloader) error {
	for _, port := range settings.Protocols.Ports {
		if err := l.listenFor(settings, port.Name, port.Addr, nil); err != nil {
			return fmt.Errorf("%s-addr: %w", port.Name, err)
		}
		if port.TLSAddr == "" {
			continue
		}
		if err := l.listenFor(settings, port.Name, port.TLSAddr, files.ServerConfig(port.ClientCert == config.Required)); err != nil {
			return fmt.Errorf("%ss-addr: %w", port.Name, err)
		}
	}
	return nil
}

func (l *listeners) listenFor(settings *config.Config, protocol, addr string, secure *tls.Config) error {
	if addr == "" {
		return nil
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	listener = behindProxies(listener, protocol, settings)
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	l.bound = append(l.bound, namedListener{listener, listenerName(protocol, secure != nil)})
	l.protocols = append(l.protocols, protocolListener{listener, protocol})
	return nil
}

// listenerName is the one that RabbitMQ's API has.
func listenerName(protocol string, secure bool) string {
	web := strings.HasPrefix(protocol, "web-")
	switch {
	case web && secure:
		return "https/" + protocol
	case web:
		return "http/" + protocol
	case secure:
		return protocol + "/ssl"
	}
	return protocol
}

func (n *node) serveProtocols() {
	for _, l := range n.listeners.protocols {
		speaker := speakers(&n.settings.Protocols)[l.protocol]
		listener := l.Listener
		if speaker.web != nil {
			listener = websocket.NewListener(listener, *speaker.web)
		}
		n.serve(n.speak(speaker.protocol), listener)
	}
}
