//go:build record

package fsm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// roamer draws every command from a seed, right or wrong. The simulation keeps
// to what it can check; a recording needs no check, so this goes everywhere.
type roamer struct {
	*recordingClient
	random   *rand.Rand
	limits   command.Limits
	epochs   [2]command.EpochID
	visitors [5]*visitor
	lastID   command.ConnectionID
	claims   map[string]uint64
}

// visitor is a connection with one channel.
type visitor struct {
	epoch   command.EpochID
	id      command.ConnectionID
	vhost   string
	failed  bool
	inTx    bool
	lastTag command.DeliveryTag
	unacked []command.DeliveryTag
}

func recordRoaming(t *testing.T, seed uint64) *recording {
	r := &roamer{random: rand.New(rand.NewPCG(seed, 1)), limits: command.DefaultLimits(), claims: map[string]uint64{}}
	if seed%4 == 3 {
		r.limits = command.Limits{Queues: 4, Exchanges: 10, Bindings: 8, ConsumersPerChannel: 2, UnackedPerChannel: 3, FanOut: 2, TransactionSize: 4, AckTimeout: 300}
	}
	r.recordingClient = newRecordingClient(t, r.limits, seed%2 == 0)
	r.restart(0)
	r.restart(1)
	for range 700 {
		r.step()
	}
	return r.recording
}

func (r *roamer) chance(oneIn int) bool { return r.random.IntN(oneIn) == 0 }

func anyOf[T any](r *roamer, choices ...T) T { return choices[r.random.IntN(len(choices))] }

func (r *roamer) step() {
	slot := r.random.IntN(len(r.visitors))
	switch v, roll := r.visitors[slot], r.random.IntN(100); {
	case v == nil:
		r.connect(slot)
	case v.failed || roll < 1:
		r.buffer.AddNoWait(1, command.CloseChannel{Written: v.lastTag})
		r.buffer.AddNoWait(0, command.CloseConnection{})
		r.submit(v)
		r.connect(slot)
	case roll < 3:
		r.changeCluster(slot % 2)
	case roll < 10:
		r.now += command.Millis(anyOf(r, 5, 20, 60, 1100))
		r.note(r.commit(r.Tick()))
	default:
		for range 1 + r.random.IntN(5) {
			r.act(v)
		}
		r.submit(v)
	}
}

func (r *roamer) submit(v *visitor) {
	entry := r.batch(v.epoch, v.id, &r.buffer)
	r.buffer.Reset()
	r.note(r.commit(entry))
}

func (r *roamer) note(effects []command.Effect) {
	for _, e := range effects {
		i := slices.IndexFunc(r.visitors[:], func(v *visitor) bool { return v != nil && v.id == e.Connection })
		if i < 0 {
			continue
		}
		switch v := r.visitors[i]; {
		case e.Kind == command.Deliver || e.Kind == command.GetOk:
			v.lastTag = command.DeliveryTag(e.Tag)
			if !e.NoAck {
				v.unacked = append(v.unacked, v.lastTag)
			}
		case e.Kind == command.ChannelFailed || e.Kind == command.ConnectionFailed:
			v.failed = true
		case e.Reply != nil && e.Reply.Claim != 0:
			r.claims[v.vhost] = e.Reply.Claim
		}
	}
}

func (r *roamer) restart(node int) {
	r.epochs[node] = r.openEpoch(command.NodeID(strconv.Itoa(node)), r.epochs[node], r.limits)
	for slot := node; slot < len(r.visitors); slot += 2 {
		r.visitors[slot] = nil
	}
}

func (r *roamer) changeCluster(node int) {
	c := anyOf[command.Command](r,
		command.SetAlarm{Epoch: r.epochs[node], Resource: anyOf(r, command.Disk, command.Memory), Raised: r.chance(2)},
		command.Resize{Size: r.random.IntN(4)}, command.Refound{ClusterID: fmt.Sprint("id", r.index)},
		command.RaiseVersion{MachineVersion: command.MachineVersion}, command.Found{ClusterID: "late", MachineVersion: 1},
		command.OpenEpoch{Node: "0", Replaces: 1}, command.ColdStart{Seen: anyOf(r, 1, r.index)}, command.EndEpoch{Epoch: r.epochs[node]})
	r.term += uint64(r.random.IntN(2))
	r.note(r.commit(command.ClusterEntry(c)))
	for node := range r.epochs {
		if info, _ := r.Epoch(command.NodeID(strconv.Itoa(node))); !info.Open {
			r.restart(node)
		}
	}
}

func (r *roamer) connect(slot int) {
	r.lastID++
	v := &visitor{epoch: r.epochs[slot%2], id: r.lastID, vhost: "/", inTx: r.chance(5)}
	open := command.OpenConnection{Peer: command.Peer{User: "guest", VHost: "/"}, LiveQos: r.chance(4)}
	switch r.random.IntN(8) {
	case 0:
		v.vhost = r.vhost()
		open.Peer = command.Peer{
			Name: "a -> b", User: r.user(), VHost: v.vhost, Mechanism: "PLAIN", Host: "b", Port: 5672, PeerHost: "a", PeerPort: 1,
			TLS: true, ChannelMax: 9, FrameMax: 4096, HeartbeatSeconds: 60, ClientProperties: arguments("product", "p"),
		}
	case 1:
		open.Internal = true
		open.Peer.User = anyOf(r, "", r.user())
	case 2:
		open.Principal = r.principal()
	}
	r.visitors[slot] = v
	r.buffer.Add(0, open)
	r.add(command.OpenChannel{Number: 1})
	if v.inTx {
		r.add(command.SelectTx{})
	} else if !r.chance(4) {
		r.add(command.SelectConfirms{})
	}
	r.submit(v)
}

func (r *roamer) principal() *command.Principal {
	p := &command.Principal{ExpiresAt: anyOf(r, 0, r.now+2000)}
	for _, access := range []command.Access{command.Configure, command.Write, command.Read} {
		p.Grants = append(p.Grants, command.Grant{Access: access, Name: anyOf(r, ".*", ".*", ".*", "^q")})
	}
	return p
}

func (r *roamer) vhost() string { return anyOf(r, "/", "/", "other") }

func (r *roamer) user() string { return anyOf(r, "ann", "ann", "bob") }

func (r *roamer) key() string { return anyOf(r, "a.b", "a.*", "#", "1", "3", "", "q0", "q1") }

// queue mostly names one that exists, and otherwise declares it first.
func (r *roamer) queue(v *visitor) string {
	name := fmt.Sprint("q", r.random.IntN(5))
	if _, found := r.View().Queue(v.vhost, name); !found && !r.chance(10) {
		r.add(r.declareQueue(name))
	}
	return name
}

func (r *roamer) exchange(v *visitor) string {
	name := anyOf(r, "x0", "x1", "x2", "x3", "x0", "x1", "amq.topic", "amq.fanout")
	if _, found := r.View().Exchange(v.vhost, name); !found && !r.chance(10) {
		r.add(r.declareExchange(name))
	}
	return name
}

// some takes a few fields of a table, and now and then spoils a value.
func (r *roamer) some(table amqp.Table, prefix string, oneIn int) (taken amqp.Table) {
	for name, value := range table.All() {
		if !r.chance(oneIn) {
			continue
		}
		if r.chance(15) {
			value = anyOf(r, oddValues[:len(oddValues)-1]...)
		}
		taken = taken.Append(prefix+string(name), value)
	}
	return taken
}

func (r *roamer) settings(prefix string) amqp.Table {
	common := arguments("dead-letter-exchange", anyOf(r, "", "x0", "x1", "missing"), "max-length", r.random.IntN(6),
		"overflow", anyOf(r, "drop-head", "reject-publish", "reject-publish-dlx"), "dead-letter-strategy", anyOf(r, "at-least-once", "at-most-once"))
	return r.some(queueSettingValues, prefix, 30).Merge(nil, r.some(common, prefix, 2))
}

func (r *roamer) declareQueue(name string) command.Command {
	q := command.Queue{Name: name, Durable: !r.chance(6), Exclusive: r.chance(12), AutoDelete: r.chance(10), Arguments: r.settings("x-")}
	switch r.random.IntN(6) {
	case 0:
		q.Arguments = slices.Concat(arguments("x-queue-type", "stream"), r.some(arguments("max-age", "1s", "max-length-bytes", 9, "message-deduplication", true), "x-", 3))
	case 1, 2:
		q.Arguments = q.Arguments.Merge(nil, arguments("x-queue-type", "quorum"))
	}
	return command.DeclareQueue{Queue: q, Passive: r.chance(20), ServerNamed: r.chance(20)}
}

func (r *roamer) declareExchange(name string) command.Command {
	kind := anyOf(r, anyOf(r, recordedExchangeTypes[:9]...), anyOf(r, "x-consistent-hash", command.RelayType, "x-delayed-message"))
	given := neededBy(kind).Merge(nil, r.some(exchangeArgumentValues, "", 8))
	if kind == "x-delayed-message" {
		given = given.Merge(nil, arguments("x-delayed-type", anyOf(r, recordedExchangeTypes[:5]...)))
	}
	x := command.Exchange{Name: name, Type: kind, Durable: !r.chance(4), AutoDelete: r.chance(6), Internal: r.chance(12), Arguments: given}
	return command.DeclareExchange{Exchange: x, Passive: r.chance(20)}
}

func (r *roamer) act(v *visitor) {
	switch roll := r.random.IntN(100); {
	case roll < 36:
		r.publishAny(v)
	case roll < 52 && len(v.unacked) > 0:
		r.settle(v)
	case roll < 58 && v.inTx:
		r.add(anyOf[command.Command](r, command.Commit{}, command.Commit{}, command.Commit{}, command.Rollback{}))
	case roll < 60:
		r.bind(v)
	case roll < 61:
		r.buffer.Add(0, command.RenewPrincipal(*r.principal()))
	case roll < 76:
		r.consume(v)
	case roll < 85:
		r.changeTopology(v)
	case roll < 91:
		r.link(v)
	default:
		r.add(r.administration())
	}
}

func (r *roamer) publishAny(v *visitor) {
	exchange, key := "", r.key()
	switch roll := r.random.IntN(20); {
	case roll < 9:
		key = r.queue(v)
	case roll < 19:
		exchange = r.exchange(v)
	default:
		key = command.ReplyAddress(fmt.Sprint(r.lastID))
	}
	hop := amqp.Nested(arguments("cluster-name", anyOf(r, "there", "elsewhere"), "vhost", ""))
	p := amqp.Properties{Flags: amqp.HasHeaders | amqp.HasPriority, Priority: uint8(r.random.IntN(7)), Headers: r.some(arguments(
		"CC", amqp.Array(amqp.String(r.key())), "BCC", amqp.Array(amqp.String(r.key())), "h", r.random.IntN(3), "x-delay", 30,
		"x-deduplication-header", r.random.IntN(4), "x-cache-ttl", 20, "x-stream-filter-value", "red", command.ReceivedFrom, amqp.Array(hop),
	), "", 6)}
	if r.chance(4) {
		p.Flags |= amqp.HasExpiration
		p.Expiration = []byte(anyOf(r, "0", "10", "50", "2000"))
	}
	if r.chance(30) {
		p.Flags |= amqp.HasUserID
		p.UserID = []byte(anyOf(r, "guest", "ann"))
	}
	if r.chance(5) {
		p.Flags |= amqp.HasMessageID
		p.MessageID = []byte(r.key())
	}
	if r.chance(10) {
		r.buffer.Stage(1, []byte("staged"))
	}
	e := command.Envelope{Exchange: []byte(exchange), RoutingKey: []byte(key), Properties: p.Append(nil), Body: []byte("m")}
	r.buffer.Publish(1, command.PublishFlags(r.random.IntN(2)), &e)
}

func (r *roamer) settle(v *visitor) {
	i := r.random.IntN(len(v.unacked))
	s := command.Settle{Op: anyOf(r, command.OpAck, command.OpNack, command.OpReject), Flags: anyOf(r, 0, command.Requeue), First: v.unacked[i], Last: v.unacked[i]}
	first := i
	if r.chance(4) {
		s.Flags |= anyOf(r, command.Multiple, command.Multiple|command.Everything)
		first = 0
	}
	if !r.chance(30) { // or else it is settled twice
		v.unacked = slices.Delete(v.unacked, first, i+1)
	}
	dispose := command.Dispose{Settle: s, Released: r.chance(2)}
	switch {
	case !r.chance(5):
		r.buffer.Settle(1, s)
	case v.inTx:
		r.add(command.CommitAcross{Disposals: []command.ChannelDisposal{{Channel: 1, Dispose: dispose}}})
	default:
		r.add(dispose)
	}
}

func (r *roamer) consume(v *visitor) {
	tag := strconv.Itoa(r.random.IntN(8))
	switch roll := r.random.IntN(20); {
	case roll < 6:
		r.add(command.Qos{Prefetch: uint16(r.random.IntN(4)), Global: r.chance(6)})
		r.add(command.Consume{Queue: r.queue(v), Tag: tag, NoAck: r.chance(6), Exclusive: r.chance(12), Arguments: r.some(consumerArgumentValues, "", 8)})
	case roll < 12:
		r.add(command.Get{Queue: r.queue(v), NoAck: r.chance(4)})
	case roll < 14:
		r.buffer.Written(1, v.lastTag)
	case roll < 15:
		v.unacked = nil
		r.add(command.Recover{Written: v.lastTag})
	default:
		r.add(anyOf[command.Command](r, command.Cancel{Tag: tag}, command.Cancel{Tag: tag}, command.Flow{Active: !r.chance(3)},
			command.Credit{Tag: tag, Grant: 2, Drain: r.chance(3)}, command.CheckTarget{Exchange: anyOf(r, "", "x0"), Queue: anyOf(r, "", "q0")},
			command.Consume{Queue: command.ReplyTo, Tag: "reply", NoAck: !r.chance(5), ReplyToken: fmt.Sprint(v.id)},
			anyOf[command.Command](r, command.SelectTx{}, command.SelectConfirms{}, command.Commit{}, command.Rollback{}, command.Resize{})))
	}
}

func (r *roamer) bind(v *visitor) {
	b := command.Binding{Source: r.exchange(v), RoutingKey: anyOf(r, "1", "3", r.key()), Arguments: r.some(arguments("x-match", "any", "h", 1), "", 6)}
	if r.chance(3) {
		b.Destination = r.exchange(v)
		r.add(anyOf[command.Command](r, command.BindExchange(b), command.BindExchange(b), command.UnbindExchange(b)))
		return
	}
	b.Destination = r.queue(v)
	r.add(anyOf[command.Command](r, command.BindQueue(b), command.BindQueue(b), command.UnbindQueue(b)))
}

func (r *roamer) changeTopology(v *visitor) {
	q, x := r.queue(v), r.exchange(v)
	r.add(anyOf[command.Command](r,
		r.declareQueue(anyOf(r, q, q, "amq.q", "")),
		r.declareExchange(anyOf(r, x, x, "amq.x", "")),
		command.PurgeQueue{Name: anyOf(r, q, ""), DeadLetters: r.chance(3)},
		command.DeleteQueue{Name: q, IfUnused: r.chance(4), IfEmpty: r.chance(4)},
		command.DeleteExchange{Name: x, IfUnused: r.chance(2)},
		command.SetArguments{Queue: q, Arguments: r.settings("x-"), Remove: []string{anyOf(r, "x-max-length", "x-dead-letter-exchange")}},
		command.Redrive{Queue: q, To: anyOf(r, "", "q0"), Numbers: anyOf(r, nil, nil, []uint64{2, 3, 9}), DeadLetters: r.chance(3)},
		command.CancelRedrive{Queue: q}))
}

func (r *roamer) link(v *visitor) {
	mark := command.Mark{Series: anyOf(r, "s", "s", "s", "t"), Number: uint64(1 + r.random.IntN(12))}
	switch r.random.IntN(8) {
	case 0, 1:
		status := command.LinkStatus{Settings: "f", State: "running", URI: "amqp://a", DestURI: "amqp://b", Error: "e", ErrorAt: 1, Since: 2, Forwarded: 3, Rate: 4, Backlog: 5}
		r.add(command.ClaimLink{Key: "link"}, command.ReportLink{Key: "link", Status: status, Checkpoint: anyOf(r, nil, []byte("memo"))})
	case 2:
		r.add(anyOf[command.Command](r, command.ForgetLink{Key: "link"}, command.ReportLink{Key: "link"}, command.DiscardBuffer{VHost: v.vhost, Key: "link", Messages: 5}))
	case 3, 4:
		request := command.LinkRequest{Link: anyOf(r, "l", "l", "k"), Claim: int64(r.index), Highest: mark, NewSeries: anyOf(r, "s", "t")}
		r.add(command.Consume{Queue: r.queue(v), Tag: "link", Arguments: arguments(command.LinkArgument, request.Value())})
	default:
		r.add(command.ForwardLink{VHost: v.vhost, Key: "link", Claim: r.claims[v.vhost], Window: 3, MustRoute: r.chance(3)}, command.NumberNext(mark))
		r.publishAny(v)
		r.publishAny(v)
	}
}

func (r *roamer) administration() command.Command {
	vhost, user := r.vhost(), r.user()
	pattern := func() string { return anyOf(r, ".*", ".*", ".*", "^q", "^(q[01]|x.)$", "", "^(?!amq\\.)", "(") }
	policy := command.PutPolicy{
		VHost: vhost, Name: anyOf(r, "p", "r"), Operator: r.chance(5), Pattern: pattern(), Priority: int64(r.random.IntN(2)), Definition: r.settings(""),
		ApplyTo: anyOf(r, "all", "all", "queues", "exchanges", "classic_queues", "quorum_queues", "streams", "none"),
	}
	parameter := anyOf(r, command.Parameter{VHost: vhost, Component: "shovel", Name: "s", Maker: anyOf(r, "", user)}, command.Parameter{Name: "cluster_name"}, command.Parameter{})
	parameter.Value = []byte(anyOf(r, `"there"`, "{"))
	if r.chance(4) {
		return anyOf[command.Command](r,
			command.DeleteVHost{Name: "other"}, command.DeleteUser{Name: user}, command.DeletePermission{VHost: vhost, User: user},
			command.DeleteTopicPermission{VHost: vhost, User: user, Exchange: "amq.topic", All: r.chance(2)},
			command.DeletePolicy{VHost: vhost, Name: policy.Name, Operator: policy.Operator},
			command.DeleteParameter{VHost: parameter.VHost, Component: parameter.Component, Name: parameter.Name},
			command.KickConnection{Connection: command.ConnectionRef{Epoch: r.epochs[0], Connection: r.lastID}, Reason: "kicked"})
	}
	return anyOf[command.Command](r, policy, policy, command.PutParameter(parameter),
		command.PutVHost{VHost: command.VHost{Name: vhost, Description: "d", Tags: []string{"t"}, Protected: r.chance(4), DefaultQueueType: anyOf(r, "", "", "classic", "quorum", "heap")}, Creator: user},
		command.PutUser{User: command.User{Name: user, PasswordHash: []byte(r.key()), HashingAlgorithm: "sha256", Tags: []string{anyOf(r, "impersonator", "management")}}, KeepPassword: r.chance(2)},
		command.PutPermission{VHost: vhost, User: user, Configure: pattern(), Write: pattern(), Read: pattern()},
		command.PutTopicPermission{VHost: vhost, User: anyOf(r, user, "guest"), Exchange: "amq.topic", Write: anyOf(r, "^a", "^{username}"), Read: pattern()},
		command.SetLimit{OfUser: r.chance(2), Name: anyOf(r, "other", user), Quota: anyOf(r, command.MaxConnections, command.MaxQueues, command.MaxChannels), Value: int64(r.random.IntN(4) - 1)})
}
