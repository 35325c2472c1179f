package command

import "strings"

// OtherProtocols are the ones besides AMQP 0-9-1 that are counted apart. Snapshots depend on their order.
var OtherProtocols = [...]struct {
	Label string // in metrics
	mark  string // in Peer.Protocol; the first that is found counts
}{
	{"amqp10", "AMQP 1-0"},
	{"mqtt311", MQTTProtocol + " 3-1-1"},
	{"mqtt310", MQTTProtocol + " 3-1"},
	{"mqtt50", MQTTProtocol},
	{"stomp", "STOMP"},
}

// OtherProtocol is the peer's place in OtherProtocols, or -1.
func (p *Peer) OtherProtocol() int {
	for i, protocol := range OtherProtocols {
		if strings.Contains(p.Protocol, protocol.mark) {
			return i
		}
	}
	return -1
}

// ProtocolCounts are one protocol's part of ClientCounts.
type ProtocolCounts struct {
	ConnectionsOpened  uint64
	PublishedToConfirm uint64
	Traffic            [QueueTypes]Counters
}
