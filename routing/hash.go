package routing

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
)

const (
	// maxWeight bounds a binding's key on a consistent-hash exchange.
	maxWeight = 1_000_000

	// MaxHashBindings bounds the bindings of one, since each message is tried on them all.
	MaxHashBindings = 1000
)

// hashProperties are what the argument hash-property may name.
var hashProperties = []string{"message_id", "correlation_id", "timestamp"}

// hashIndex is weighted rendezvous hashing: each binding draws a distance from
// the message's key, and the nearest for its weight wins. The order of binding
// does not matter, and a new binding takes keys but moves none between others.
//
// All its arithmetic is in integers, which are the same on every processor.
type hashIndex[T comparable] struct {
	header, property string
	name             func(T) string
	shares           []share[T]
}

type share[T comparable] struct {
	target       T
	seed, weight uint64
}

// Hashed makes the index of a consistent-hash exchange with some arguments.
// name gives a target's DestinationName.
func Hashed[T comparable](arguments amqp.Table, name func(T) string) Index[T] {
	header, _ := arguments.Get("hash-header")
	property, _ := arguments.Get("hash-property")
	return &hashIndex[T]{header: string(header.Data), property: string(property.Data), name: name}
}

// CheckHashArguments names the argument of a consistent-hash exchange that is wrong, and says why.
func CheckHashArguments(arguments amqp.Table) (name string, err error) {
	header, hasHeader := arguments.Get("hash-header")
	property, hasProperty := arguments.Get("hash-property")
	switch {
	case hasHeader && hasProperty:
		return "hash-property", errors.New("it cannot be given with hash-header")
	case hasHeader && (header.Kind != amqp.KindString || len(header.Data) == 0):
		return "hash-header", errors.New("expected the name of a header")
	case hasProperty && !slices.Contains(hashProperties, string(property.Data)):
		return "hash-property", fmt.Errorf("%s is not one of %s", property, strings.Join(hashProperties, ", "))
	}
	return "", nil
}

// DestinationName tells a queue from an exchange of the same name.
func DestinationName(name string, isExchange bool) string {
	if isExchange {
		return "exchange " + name
	}
	return "queue " + name
}

func parseWeight(key string) (uint64, *amqp.Error) {
	weight, err := strconv.ParseUint(key, 10, 64)
	if err != nil || weight < 1 || weight > maxWeight {
		return 0, amqp.ChannelError(amqp.PreconditionFailed,
			"the binding key of a consistent-hash exchange is a weight from 1 to %d, not '%s'", maxWeight, key)
	}
	return weight, nil
}

func (x *hashIndex[T]) Add(key string, _ amqp.Table, target T) {
	weight, _ := parseWeight(key)
	x.shares = append(x.shares, share[T]{target, hashBytes([]byte(x.name(target))), weight})
}

func (x *hashIndex[T]) Remove(key string, _ amqp.Table, target T) {
	weight, _ := parseWeight(key)
	if i := slices.IndexFunc(x.shares, func(s share[T]) bool { return s.target == target && s.weight == weight }); i >= 0 {
		x.shares = slices.Delete(x.shares, i, i+1)
	}
}

func (x *hashIndex[T]) Match(m *Message, out []T) []T {
	if len(x.shares) == 0 {
		return out
	}
	key := x.hashKey(m)
	best, least := &x.shares[0], distance(key, x.shares[0].seed)
	for i := 1; i < len(x.shares); i++ {
		s := &x.shares[i]
		d := distance(key, s.seed)
		if order := cmp.Compare(d*best.weight, least*s.weight); order < 0 || order == 0 && x.name(s.target) < x.name(best.target) {
			best, least = s, d
		}
	}
	return append(out, best.target)
}

// hashKey takes a missing header or property as an empty one.
func (x *hashIndex[T]) hashKey(m *Message) uint64 {
	var scratch [32]byte
	var key []byte
	switch {
	case x.header != "":
		value, found := m.Headers.Get(x.header)
		var isText bool
		key, isText = value.Bytes()
		if found && !isText {
			key = value.AppendCanonical(scratch[:0])
		}
	case x.property != "":
		var p amqp.Properties
		_ = p.Parse(m.Properties) // a message that has none hashes as empty
		switch x.property {
		case "message_id":
			key = p.MessageID
		case "correlation_id":
			key = p.CorrelationID
		default:
			key = binary.BigEndian.AppendUint64(scratch[:0], p.Timestamp)
		}
	case len(m.Keys) > 0:
		key = m.Keys[0]
	}
	return hashBytes(key)
}

// hashBytes is FNV-1a, scrambled. Changing it would move keys between queues.
func hashBytes(data []byte) uint64 {
	h := uint64(14695981039346656037)
	for _, b := range data {
		h = (h ^ uint64(b)) * 1099511628211
	}
	return scramble(h)
}

// scramble is the finalizer of SplitMix64.
func scramble(h uint64) uint64 {
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}

// distance is -log2 of a uniform draw from (0, 1), with 32 bits of fraction.
// It is exponentially distributed, so the least of them, each divided by its
// weight, is a given binding's in proportion to that weight.
func distance(key, seed uint64) uint64 {
	draw := scramble(key+seed) | 1
	zeros := bits.LeadingZeros64(draw)
	fraction := draw << zeros << 1
	step, within := fraction>>56, fraction<<8>>32
	low, high := logarithms[step], logarithms[step+1]
	return uint64(zeros+1)<<32 - low - (high-low)*within>>32
}

// logarithms holds log2(1 + i/256), found a bit at a time by squaring.
var logarithms = func() (table [257]uint64) {
	for i := range uint64(256) {
		x := (256 + i) << 54 // 62 bits of fraction
		for range 32 {
			high, low := bits.Mul64(x, x)
			x = high<<2 | low>>62
			table[i] = table[i]<<1 | x>>63
			x >>= x >> 63
		}
	}
	table[256] = 1 << 32
	return table
}()
