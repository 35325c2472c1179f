package fsm

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

var rewrite = flag.Bool("rewrite", false, "write what the machine does into testdata")

// TestScripts runs the scenarios in testdata. A step is some commands, "----"
// and their effects. The commands of a step share one entry, and the machine is
// restored from a snapshot after each step.
//
// A command is the name of its Go type, or one of the lower-case words in
// script.run. "on=C.N" picks connection C and its channel N, which open on first
// use; "as=USER" logs that connection in. Connections from 10 up are on a second
// node. A capitalised key sets a field, and any other goes into the command's
// table. Only a command whose name ends in "?" asks for a reply. A script whose
// name starts with "upgrade_" begins at machine version 1.
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			version := uint32(command.MachineVersion)
			if strings.HasPrefix(filepath.Base(file), "upgrade_") {
				version = 1
			}
			s := newScript(t, version)
			var steps []string
			for step := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
				input, want, _ := strings.Cut(step, "\n----")
				got := s.step(input)
				if got != want && !*rewrite {
					t.Fatalf("%s\n---- want%s\n---- got%s", input, want, got)
				}
				steps = append(steps, input+"\n----"+got)
			}
			if *rewrite {
				if err := os.WriteFile(file, []byte(strings.Join(steps, "\n\n")+"\n"), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

type script struct {
	*replica
	leader *leader
	nodes  [2]command.EpochID
	opened map[string]bool
	entry  []byte
	node   int
	output []string
}

type fields map[string]string

func (f fields) take(key, fallback string) string {
	value, found := f[key]
	if !found {
		return fallback
	}
	delete(f, key)
	return value
}

func (f fields) number(key string) uint64 {
	n, _ := strconv.ParseUint(f.take(key, "0"), 10, 64)
	return n
}

// table holds the keys that nothing has taken.
func (f fields) table() (table amqp.Table) {
	var keys []string
	for key := range f {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		table = table.Append(key, scriptValue(f[key]))
	}
	return table
}

func scriptValue(text string) amqp.Value {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return amqp.Int64(n)
	}
	if text == "true" || text == "false" {
		return amqp.Bool(text == "true")
	}
	if seconds, found := strings.CutPrefix(text, "@"); found {
		n, _ := strconv.ParseUint(seconds, 10, 64)
		return amqp.Timestamp(startOfTime/1000 + n)
	}
	if list, found := strings.CutPrefix(text, "["); found {
		var elements []amqp.Value
		for element := range strings.SplitSeq(strings.TrimSuffix(list, "]"), ",") {
			elements = append(elements, scriptValue(element))
		}
		return amqp.Array(elements...)
	}
	return amqp.String(strings.Trim(text, `"`))
}

func newScript(t *testing.T, version uint32) *script {
	s := &script{replica: newReplica(t), opened: map[string]bool{}}
	s.checksEachEntry = true
	s.leader = newLeaderAt(version, func(index, term uint64, entry []byte) []command.Effect {
		for _, effect := range s.apply(index, term, entry) {
			s.output = append(s.output, s.show(effect))
		}
		return nil
	})
	s.nodes = [2]command.EpochID{s.leader.openEpoch("a", 0, command.DefaultLimits()), s.leader.openEpoch("b", 0, command.DefaultLimits())}
	return s
}

func (s *script) step(input string) (output string) {
	for line := range strings.Lines(input) {
		if words := strings.Fields(line); !strings.HasPrefix(line, "#") {
			f := fields{}
			for _, word := range words[1:] {
				key, value, found := strings.Cut(word, "=")
				f[key] = value
				if !found {
					f[key] = "true"
				}
			}
			s.run(words[0], f)
		}
	}
	s.flush()
	checkInvariants(s.t, s.Machine)
	s.restore(checkedSnapshot(s.t, s.Machine))
	for _, line := range s.output {
		output += "\n" + line
	}
	s.output = nil
	return output
}

func (s *script) flush() {
	if s.entry != nil {
		s.leader.commit(s.entry)
		s.entry = nil
	}
}

func (s *script) run(name string, f fields) {
	cluster := func(commands ...command.Command) {
		s.flush()
		s.leader.commit(command.ClusterEntry(commands...))
	}
	switch name {
	case "wait":
		s.flush()
		end := s.leader.now + command.Millis(f.number("ms"))
		for due, ok := s.NextDeadline(); ok && due <= end; due, ok = s.NextDeadline() {
			s.leader.now = max(due, s.leader.now)
			s.leader.commit(s.Tick())
		}
		s.leader.now = end
	case "elect":
		s.flush()
		s.leader.term++
		cluster()
	case "end-second-node":
		cluster(command.EndEpoch{Epoch: s.nodes[1]})
	case "cold-start":
		cluster(command.ColdStart{Seen: s.leader.index})
		clear(s.opened)
		s.nodes[0] = s.leader.openEpoch("a", s.nodes[0], command.DefaultLimits())
	case "upgrade":
		cluster(command.RaiseVersion{MachineVersion: command.MachineVersion})
	case "drops":
		s.flush()
		s.drops()
	case "list":
		s.flush()
		s.list()
	default:
		s.submit(name, f)
	}
}

func (s *script) list() {
	for x := range s.View().Exchanges("/", "") {
		if x.Name != "" && !strings.HasPrefix(x.Name, "amq.") {
			s.output = append(s.output, "exchange "+x.Name)
		}
	}
	for q := range s.View().Queues("/", "") {
		var bodies []string
		for queued := range s.View().Browse("/", q.Name, 0) {
			bodies = append(bodies, string(s.load(queued.Message, nil).Body))
		}
		line := fmt.Sprintf("queue %s %v unacked=%d", q.Name, bodies, q.Unacked)
		if q.Retrying > 0 {
			line += fmt.Sprint(" retrying=", q.Retrying)
		}
		if q.DeadLetters > 0 {
			var dead []string
			for queued := range s.View().BrowseDeadLetters("/", q.Name, 0) {
				dead = append(dead, string(s.load(queued.Message, nil).Body))
			}
			line += fmt.Sprintf(" dead=%v (%s)", dead, q.DeadLetterWait)
		}
		if q.Policy != nil && q.Policy.Name == "shown" {
			line += " policy=shown"
		}
		if r := q.Extensions.Redrive; r.State != "" {
			line += strings.TrimRight(fmt.Sprintf(" redrive=%s moved=%d/%d skipped=%d %s", r.State, r.Moved, r.Total, r.Skipped, r.WaitingFor), " ")
		}
		s.output = append(s.output, line)
	}
}

func (s *script) drops() {
	show := func(name string, drops command.Drops) {
		line := "dropped by " + name + ":"
		for reason := range command.DropReasons {
			if drops[reason] > 0 {
				line += fmt.Sprintf(" %s=%d", reason, drops[reason])
			}
		}
		if drops != (command.Drops{}) {
			s.output = append(s.output, line)
		}
	}
	for q := range s.View().Queues("/", "") {
		show("queue "+q.Name, q.Drops)
	}
	for x := range s.View().Exchanges("/", "") {
		show("exchange "+x.Name, x.Drops)
	}
	show("the cluster", s.View().Cluster().Drops)
}

func (s *script) submit(name string, f fields) {
	var b command.Buffer
	var connection command.ConnectionID
	var channel command.ChannelID
	on := f.take("on", "1.1")
	if _, err := fmt.Sscanf(on, "%d.%d", &connection, &channel); err != nil {
		s.t.Fatal(err)
	}
	if key := fmt.Sprint(connection); !s.opened[key] {
		s.opened[key] = true
		b.AddNoWait(0, command.OpenConnection{Peer: scriptPeer(f), LiveQos: f.take("celery", "") != ""})
	}
	if !s.opened[on] {
		s.opened[on] = true
		b.AddNoWait(channel, command.OpenChannel{Number: uint16(channel)})
	}
	s.encode(&b, channel, name, f)
	if node := min(int(connection/10), 1); s.entry == nil || node != s.node {
		s.flush()
		s.node, s.entry = node, s.leader.batch(s.nodes[node], 0, &command.Buffer{})
	}
	s.entry = command.AppendSection(s.entry, connection, b.Bytes())
}

func (s *script) encode(b *command.Buffer, channel command.ChannelID, name string, f fields) {
	switch name {
	case "publish":
		encodePublish(b, channel, f)
	case "stage":
		b.Stage(channel, []byte(f["body"]))
	case "written":
		b.Written(channel, command.DeliveryTag(f.number("tag")))
	case "ack", "nack", "reject":
		tag := command.DeliveryTag(f.number("tag"))
		settle := command.Settle{Op: map[string]command.Op{"ack": command.OpAck, "nack": command.OpNack, "reject": command.OpReject}[name], First: tag, Last: tag}
		for word, bit := range map[string]command.SettleFlags{"requeue": command.Requeue, "multiple": command.Multiple, "everything": command.Multiple | command.Everything} {
			if f[word] != "" {
				settle.Flags |= bit
			}
		}
		b.Settle(channel, settle)
	case "mqtt-connect", "mqtt-subscribe", "mqtt-publish", "mqtt-ack":
		s.encodeMQTT(b, channel, name, f)
	case "dispose", "commit-across":
		encodeDisposal(b, channel, name, f)
	default:
		name, loud := strings.CutSuffix(name, "?")
		if c := s.build(name, f); loud {
			b.Add(channel, c)
		} else {
			b.AddNoWait(channel, c)
		}
	}
}

func encodePublish(b *command.Buffer, channel command.ChannelID, f fields) {
	e := command.Envelope{Exchange: []byte(f.take("exchange", "")), RoutingKey: []byte(f.take("key", ""))}
	bodies := f.take("body", "m")
	var flags command.PublishFlags
	if f.take("mandatory", "") != "" {
		flags = command.Mandatory
	}
	if f.take("itemized", "") != "" {
		flags |= command.Itemized
	}
	p := amqp.Properties{Flags: amqp.HasHeaders | amqp.HasPriority, Priority: uint8(f.number("priority"))}
	for key, property := range map[string]struct {
		flag  uint16
		field *[]byte
	}{"expiration": {amqp.HasExpiration, &p.Expiration}, "user-id": {amqp.HasUserID, &p.UserID}, "reply-to": {amqp.HasReplyTo, &p.ReplyTo}} {
		if value := f.take(key, ""); value != "" {
			p.Flags |= property.flag
			*property.field = []byte(value)
		}
	}
	p.Headers = f.table()
	e.Properties = p.Append(nil)
	for body := range strings.SplitSeq(bodies, ",") {
		e.Body = []byte(body)
		b.Publish(channel, flags, &e)
	}
}

// commandTypes finds every command's Go type through its decoder.
var commandTypes = func() map[command.Op]reflect.Type {
	types := map[command.Op]reflect.Type{}
	for op := range command.Op(128) {
		if c, err := command.Decode(op, wire.Marshal(struct{}{})); err == nil {
			types[op] = reflect.TypeOf(c)
		}
	}
	return types
}()

func (s *script) build(name string, f fields) command.Command {
	for _, kind := range commandTypes {
		if kind.Name() != name {
			continue
		}
		c := reflect.New(kind).Elem()
		for key := range f {
			if field := c.FieldByName(key); field.IsValid() {
				setField(field, f.take(key, ""))
			}
		}
		for _, table := range []string{"Arguments", "Definition"} {
			if field := c.FieldByName(table); field.IsValid() {
				field.SetBytes(f.table())
				clear(f)
			}
		}
		if len(f) > 0 {
			s.t.Fatalf("%s has no %v", name, f)
		}
		return c.Interface().(command.Command)
	}
	s.t.Fatalf("no command is called %s", name)
	return nil
}

func setField(field reflect.Value, text string) {
	n, _ := strconv.ParseInt(text, 10, 64)
	switch {
	case field.Kind() == reflect.Bool:
		field.SetBool(text == "true")
	case field.CanInt():
		field.SetInt(n)
	case field.CanUint():
		field.SetUint(uint64(n))
	case field.Kind() == reflect.Slice:
		for word := range strings.SplitSeq(text, ",") {
			field.Set(reflect.Append(field, reflect.Zero(field.Type().Elem())))
			setField(field.Index(field.Len()-1), word)
		}
	default:
		field.SetString(text)
	}
}

func (s *script) load(m command.Message, added amqp.Table) command.Envelope {
	e, err := command.Load(s.replica, &m, added)
	if err != nil {
		s.t.Fatal(err)
	}
	return e
}

func (s *script) show(e command.Effect) string {
	on := fmt.Sprintf("%d.%d ", e.Connection, e.Channel)
	switch e.Kind {
	case command.Deliver:
		if conn := s.connection(command.ConnectionRef{Epoch: e.Epoch, Connection: e.Connection}); conn != nil && conn.Peer.ClientID != "" {
			return on + s.showMQTT(e)
		}
		return on + fmt.Sprintf("deliver to=%s tag=%d %s", e.Name, e.Tag, s.showMessage(e))
	case command.GetOk:
		return on + fmt.Sprintf("got tag=%d left=%d %s", e.Tag, e.Reply.Messages, s.showMessage(e))
	case command.Return:
		return on + "return " + s.showMessage(e)
	case command.Confirm:
		return on + fmt.Sprint("confirm up to ", e.Tag)
	case command.Refuse:
		if e.Reply != nil {
			return on + fmt.Sprintf("refuse %d with %d %s", e.Tag, e.Reply.Err.Code, e.Reply.Err.Text)
		}
		return on + fmt.Sprint("refuse ", e.Tag)
	case command.Cancelled:
		return on + "cancelled " + e.Name
	case command.ChannelFailed:
		return on + fmt.Sprintf("channel %d %s", e.Reply.Err.Code, e.Reply.Err.Text)
	case command.ConnectionFailed:
		return on + fmt.Sprintf("connection %d %s", e.Reply.Err.Code, e.Reply.Err.Text)
	}
	if e.Reply.Op == command.OpPublish {
		return on + "no subscriber"
	}
	text := on + commandTypes[e.Reply.Op].Name() + showMQTTReply(e.Reply)
	if err := e.Reply.Err; err != nil {
		return text + fmt.Sprintf(" refused %d %s", err.Code, err.Text)
	}
	if e.Reply.Messages > 0 {
		text += fmt.Sprint(" messages=", e.Reply.Messages)
	}
	if e.Reply.Credit != nil {
		text += fmt.Sprintf(" %+v", *e.Reply.Credit)
	}
	return text + " ok"
}

func (s *script) showMessage(e command.Effect) string {
	envelope := s.load(e.Message, e.Headers)
	text := fmt.Sprintf("body=%s via=%s/%s", envelope.Body, envelope.Exchange, envelope.RoutingKey)
	if e.Redelivered {
		text += " redelivered"
	}
	var p amqp.Properties
	if err := p.Parse(envelope.Properties); err != nil {
		s.t.Fatal(err)
	}
	for name, value := range p.Headers.All() {
		switch name := string(name); {
		case name == "x-death":
			for death := range value.Elements() {
				entry, _ := death.Table()
				text += " death=" + entry.Without("time").String()
			}
		case name == "x-first-death-queue" || !strings.Contains(name, "-death-"):
			text += fmt.Sprintf(" %s=%s", name, value)
		}
	}
	return text
}
