package fsm

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
)

// choices turns a fuzzer's bytes into values. It leans to those that mean something
// to the machine, so that a changed byte makes another command and not an unreadable one.
type choices struct {
	rest []byte
	now  command.Millis
}

func (c *choices) pick(n int) int {
	if len(c.rest) == 0 {
		return 0
	}
	choice := int(c.rest[0]) % n
	c.rest = c.rest[1:]
	return choice
}

// rarely is false once the bytes have run out.
func (c *choices) rarely(oneIn int) bool { return c.pick(oneIn) == oneIn-1 }

func choose[T any](c *choices, from ...T) T { return from[c.pick(len(from))] }

var (
	fuzzQueues    = []string{"q", "limited", "stream", "new", "", command.ReplyTo, command.MQTTQueuePrefix + "deviceqos1"}
	fuzzExchanges = []string{"x", "delayed", "amq.topic", "", "new", "amq.fanout", command.TraceExchange}
	fuzzVHosts    = []string{"/", "/", "/", "other"}
	fuzzUsers     = []string{"guest", "guest", "other", ""}
	fuzzKeys      = []string{"q", "limited", "stream", "a.b", "#", "a.*", "2", ""}
	fuzzTopics    = []string{"a/b", "#", "a/+", "$share/g/a/b", "q"}
	fuzzPatterns  = []string{".*", "^q$", "", "(?!q)", "limited|x", "("}
	fuzzNames     = slices.Concat(fuzzQueues, fuzzExchanges, fuzzVHosts, fuzzUsers)
)

// textsByField has the likely values of a string, by the name of its field, or of its type and field.
var textsByField = map[string][]string{
	"VHost": fuzzVHosts, "VHost.Name": fuzzVHosts, "DeleteVHost.Name": fuzzVHosts,
	"User": fuzzUsers, "User.Name": fuzzUsers, "DeleteUser.Name": fuzzUsers, "Creator": fuzzUsers,
	"Queue": fuzzQueues, "Queue.Name": fuzzQueues, "To": fuzzQueues,
	"Exchange": fuzzExchanges, "Exchange.Name": fuzzExchanges, "Source": fuzzExchanges,
	"RoutingKey": fuzzKeys, "Filter": fuzzTopics, "Filters": fuzzTopics,
	"Pattern": fuzzPatterns, "Configure": fuzzPatterns, "Write": fuzzPatterns, "Read": fuzzPatterns, "Grant.Name": fuzzPatterns,
	"Tag": {"c", "credited", "new"}, "Key": {"link", "new"}, "ClientID": {"device", "new"}, "Node": {"a", "b", "c"},
	"Type":             {"direct", "topic", "fanout", "headers", "x-consistent-hash", "x-delayed-message", "x-local-random", command.RelayType},
	"ApplyTo":          {"all", "queues", "exchanges", "classic_queues", "quorum_queues", "streams"},
	"Quota":            {"max-connections", "max-queues", "max-channels", "max-stored-bytes", "max-publish-rate"},
	"Resource":         {"memory", "disk"},
	"Protocol":         {"", command.MQTTProtocol},
	"Tags":             {"administrator", "management"},
	"DefaultQueueType": {"", "quorum", "stream"},
	"SetLimit.Name":    {"/", "guest", "other"},
}

// sourceMatches lists what a pattern's first group matches in the source of some packages.
func sourceMatches(pattern string, dirs ...string) (matches []string) {
	wanted := regexp.MustCompile(pattern)
	for _, dir := range dirs {
		files, _ := filepath.Glob(filepath.Join(dir, "*.go")) // the pattern is sound
		for _, file := range files {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			source, err := os.ReadFile(file)
			if err != nil {
				panic(err)
			}
			for _, match := range wanted.FindAllSubmatch(source, -1) {
				matches = append(matches, string(match[1]))
			}
		}
	}
	slices.Sort(matches)
	return slices.Compact(matches)
}

// keywords has the names of arguments and headers, and many of their values. They come
// from the source, so that a new one is fuzzed at once.
var keywords = sync.OnceValue(func() []string {
	return sourceMatches(`"(?:x-)?([a-z]+(?:-[a-z]+)+|B?CC|expires|overflow|priority|delay|match|death)"`, ".", "../routing", "../internal/command")
})

func (c *choices) bytes() []byte {
	n := min(c.pick(12), len(c.rest))
	taken := slices.Clone(c.rest[:n])
	c.rest = c.rest[n:]
	return taken
}

func (c *choices) text(likely []string) string {
	if c.rarely(16) {
		return strings.ToValidUTF8(string(c.bytes()), "?")
	}
	return choose(c, likely...)
}

func (c *choices) number() int64 {
	if c.rarely(8) {
		return choose(c, -1, 100, 1000, 65535, math.MaxInt32, math.MaxUint32, math.MaxInt64, math.MinInt64, int64(c.now)+20)
	}
	return int64(c.pick(8))
}

// table has mostly well-formed settings, whose names policies spell without the prefix.
func (c *choices) table(prefix string, depth int) (table amqp.Table) {
	for range choose(c, 0, 1, 1, 2, 3) {
		if c.rarely(3) {
			table = table.Append(choose(c, prefix, prefix, "")+choose(c, keywords()...), c.value(depth))
			continue
		}
		name, value := c.setting()
		table = table.Append(prefix+name, value)
	}
	return table
}

func (c *choices) setting() (name string, value amqp.Value) {
	switch c.pick(12) {
	case 0, 1:
		return "dead-letter-exchange", amqp.String(c.text(fuzzExchanges))
	case 2:
		return "dead-letter-routing-key", amqp.String(c.text(fuzzKeys))
	case 3:
		return "overflow", amqp.String(choose(c, "drop-head", "reject-publish", "reject-publish-dlx"))
	case 4:
		return "delayed-retry-type", amqp.String(choose(c, "all", "failed", "returned"))
	case 5:
		return choose(c, "message-deduplication", "single-active-consumer"), amqp.Bool(true)
	default:
		return choose(c, "max-length", "max-length-bytes", "message-ttl", "expires", "delivery-limit", "consumer-timeout",
			"delayed-retry-min", "cache-size", "cache-ttl", "delay", "deduplication-header"), amqp.Int64(c.number())
	}
}

func (c *choices) value(depth int) amqp.Value {
	switch roll := c.pick(12); {
	case roll < 4 || depth > 1:
		return amqp.Int64(c.number())
	case roll < 6:
		return amqp.String(c.text(fuzzNames))
	case roll < 8:
		return amqp.String(choose(c, "drop-head", "reject-publish", "reject-publish-dlx", "at-most-once", "at-least-once",
			"quorum", "stream", "classic", "all", "any", "failed", "returned", "first", "last", "next", "1s", "direct", "topic"))
	case roll < 9:
		return amqp.Bool(!c.rarely(4))
	case roll < 10:
		return amqp.Array(amqp.String(c.text(fuzzKeys)), c.value(depth+1))
	case roll < 11:
		request := command.LinkRequest{Link: "link", Claim: c.number(), NewSeries: "series"}
		return choose(c, amqp.Nested(c.table("", depth+1)), request.Value())
	default:
		return choose(c, amqp.Void(), amqp.Float64(float64(c.number())/3), amqp.Timestamp(uint64(c.number())))
	}
}

// fill sets every field of a command, whatever its type.
func (c *choices) fill(v reflect.Value, owner, field string) {
	switch v.Type() {
	case reflect.TypeFor[amqp.Table]():
		prefix := "x-"
		if field == "Definition" {
			prefix = ""
		}
		v.SetBytes(c.table(prefix, 0))
		return
	case reflect.TypeFor[command.Settle]():
		v.Set(reflect.ValueOf(c.settle(choose(c, command.OpAck, command.OpNack, command.OpReject))))
		return
	case reflect.TypeFor[mqtt.Type]():
		v.SetUint(uint64(choose(c, mqtt.PUBACK, mqtt.PUBREC, mqtt.PUBREL, mqtt.PUBCOMP)))
		return
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(c.rarely(3))
	case reflect.String:
		v.SetString(c.text(likelyTexts(owner, field)))
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		v.SetInt(c.number())
	case reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		v.SetUint(uint64(c.number()))
	case reflect.Pointer:
		if c.rarely(3) {
			v.Set(reflect.New(v.Type().Elem()))
			c.fill(v.Elem(), owner, field)
		}
	case reflect.Slice:
		n := c.pick(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			c.fill(v.Index(i), owner, field)
		}
	case reflect.Struct:
		for member, value := range v.Fields() {
			c.fill(value, v.Type().Name(), member.Name)
		}
	default:
		panic("the fuzzer cannot make a " + v.Type().String())
	}
}

func likelyTexts(owner, field string) []string {
	for _, key := range []string{owner + "." + field, field} {
		if texts := textsByField[key]; texts != nil {
			return texts
		}
	}
	return fuzzNames
}

func (c *choices) command(op command.Op) command.Command {
	if op == command.OpAttributed {
		inner := choose(c, command.OpDeleteQueue, command.OpPurgeQueue, command.OpPutPolicy, command.OpDeleteVHost, command.OpNoteAct)
		return command.Attribute(c.command(inner), command.Actor{User: c.text(fuzzUsers)})
	}
	v := reflect.New(commandTypes[op]).Elem()
	c.fill(v, "", "")
	return v.Interface().(command.Command)
}

func (c *choices) settle(op command.Op) command.Settle {
	s := command.Settle{Op: op, First: command.DeliveryTag(1 + c.pick(4))}
	s.Flags = choose(c, 0, command.Requeue, command.Multiple, command.Multiple|command.Requeue, command.Multiple|command.Everything)
	s.Last = s.First
	if s.Flags&command.Multiple == 0 && c.rarely(4) {
		s.Last++
	}
	return s
}

func (c *choices) envelope() *command.Envelope {
	p := amqp.Properties{Flags: amqp.HasHeaders | amqp.HasPriority, Headers: c.table("x-", 0), Priority: uint8(c.pick(4))}
	if c.rarely(4) {
		p.Flags, p.Expiration = p.Flags|amqp.HasExpiration, []byte(strconv.FormatInt(c.number(), 10))
	}
	return &command.Envelope{Exchange: []byte(c.text(fuzzExchanges)), RoutingKey: []byte(c.text(fuzzKeys)), Properties: p.Append(nil), Body: c.bytes()}
}

func (c *choices) mqttEnvelope() *command.Envelope {
	p := mqtt.Publish{Topic: []byte(choose(c, "a/b", "q", "a.b")), QoS: uint8(c.pick(3)), Retain: c.rarely(3)}
	if c.rarely(4) {
		p.Properties = p.Properties.AppendNumber(mqtt.MessageExpiry, uint32(c.number()))
	}
	return mqttEnvelope(p, string(c.bytes()))
}
