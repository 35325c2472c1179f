package lab

import (
	"fmt"
	"strings"
)

const (
	subnet    = "10.77"
	clientsIP = subnet + ".0.1"
)

// Packets are dropped on the bridge, where the sender cannot tell.
const filter = `
table bridge faults {
	set cut { type ipv4_addr . ipv4_addr; }
	chain partition { type filter hook forward priority 0; ip saddr . ip daddr @cut drop; }
	chain loss { type filter hook forward priority 1; }
}`

func ip(format string, args ...any) error {
	return feed(fmt.Sprintf(format, args...), "ip", "-batch", "-")
}

func nft(format string, args ...any) error {
	return feed(fmt.Sprintf(format, args...), "nft", "-f", "-")
}

// The bridge has a fixed address, as it would otherwise follow its ports and stall the clients.
func buildNetwork() error {
	err := ip("link set lo up\nlink add br0 address 02:00:00:00:00:01 type bridge\naddr add %s/16 dev br0\nlink set br0 up", clientsIP)
	if err != nil {
		return err
	}
	return nft(filter)
}

func (n *Node) port() string { return "v-" + n.Name }

func (n *Node) plugIn() error {
	err := ip("netns add %[1]s\nlink add %[2]s type veth peer name eth0 netns %[1]s\nlink set %[2]s master br0 up", n.Name, n.port())
	if err != nil {
		return err
	}
	setup := fmt.Sprintf("link set lo up\naddr add %s/16 dev eth0\nlink set eth0 up", n.IP)
	return feed(setup, "nsenter", "--net="+scratch+"/netns/"+n.Name, "ip", "-batch", "-")
}

// Link is one direction between two nodes.
type Link struct{ From, To *Node }

// Cut drops all packets on the links until Mend. Clients still reach every node.
func Cut(links []Link) error { return changeCuts("add", links) }

// Mend undoes a Cut.
func Mend(links []Link) error { return changeCuts("delete", links) }

func changeCuts(verb string, links []Link) error {
	var elements []string
	for _, l := range links {
		elements = append(elements, l.From.IP+" . "+l.To.IP)
	}
	return nft("%s element bridge faults cut { %s }", verb, strings.Join(elements, ", "))
}

// LosePackets drops a share of the packets between the node and the others until KeepPackets.
func (n *Node) LosePackets(percent int) error {
	const rule = "add rule bridge faults loss ip %s %s ip %s != %s numgen random mod 100 lt %d drop\n"
	return nft(rule+rule, "saddr", n.IP, "daddr", clientsIP, percent, "daddr", n.IP, "saddr", clientsIP, percent)
}

// KeepPackets undoes every LosePackets.
func KeepPackets() error { return nft("flush chain bridge faults loss") }
