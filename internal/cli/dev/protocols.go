package dev

import (
	"fmt"
	"io"
	"strings"
)

const (
	mqttPort  = 1883
	stompPort = 61613
)

// protocols have the first node's ports. RabbitMQ's numbers for WebSocket
// belong to the other nodes' HTTP here, so those are a few hundred higher.
var protocols = []struct {
	name, url string
	port      int
}{
	{"mqtt", "%s", mqttPort},
	{"stomp", "%s", stompPort},
	{"web-stomp", "ws://%s/ws", 15774},
	{"web-mqtt", "ws://%s/ws", 15875},
	{"web-amqp", "ws://%s/ws", 15978},
}

func (o Options) protocolArgs(i int) (args []string) {
	if !o.Protocols {
		return nil
	}
	for _, p := range protocols {
		args = append(args, "--"+p.name+"-addr", o.addr(p.port+i))
	}
	return args
}

// listProtocols adds a second table to the banner.
func (o Options) listProtocols(table io.Writer, sites []Options, nodes []*process) {
	if !o.Protocols {
		return
	}
	fmt.Fprint(table, "\nNODE")
	for _, p := range protocols {
		fmt.Fprint(table, "\t", strings.ToUpper(p.name))
	}
	for n, node := range nodes {
		fmt.Fprint(table, "\n", node.name)
		for _, p := range protocols {
			fmt.Fprintf(table, "\t"+p.url, sites[n/o.Nodes].addr(p.port+n%o.Nodes))
		}
	}
	fmt.Fprintln(table)
}
