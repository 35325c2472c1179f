package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/routing"
)

// linkedHashIndex is the index of a consistent-hash exchange. It shares the keys
// among the exchange's own destinations, and gives each link's relay a copy of
// every message, for the downstream shares them out again among its own.
type linkedHashIndex struct {
	machine *Machine
	own     routing.Index[*destination]
	relays  []*destination              // one entry for each binding
	all     routing.Index[*destination] // for machine version 1, in which a relay takes a share
}

// copyToLinks wraps the empty index of an exchange that hashes.
func (m *Machine) copyToLinks(x *exchange) {
	if x.kind() == routing.ConsistentHash {
		all, _ := indexFor(x.Exchange)
		x.index = &linkedHashIndex{machine: m, own: x.index, all: all}
	}
}

func (d *destination) isRelay() bool {
	return d.exchange != nil && d.exchange.Type == command.RelayType
}

func (x *linkedHashIndex) Add(key string, arguments amqp.Table, target *destination) {
	x.all.Add(key, arguments, target)
	if target.isRelay() {
		x.relays = append(x.relays, target)
	} else {
		x.own.Add(key, arguments, target)
	}
}

func (x *linkedHashIndex) Remove(key string, arguments amqp.Table, target *destination) {
	x.all.Remove(key, arguments, target)
	if i := slices.Index(x.relays, target); i >= 0 {
		x.relays = slices.Delete(x.relays, i, i+1)
	} else {
		x.own.Remove(key, arguments, target)
	}
}

func (x *linkedHashIndex) Match(m *routing.Message, out []*destination) []*destination {
	if !x.machine.has(linksCopyFromHash) {
		return x.all.Match(m, out)
	}
	return append(x.own.Match(m, out), x.relays...)
}
