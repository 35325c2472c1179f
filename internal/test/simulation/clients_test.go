package simulation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

const maxUnconfirmed = 100

// visit is one session of a client, on one process.
type visit struct {
	*world
	ctx     context.Context // ends when the process dies, or the client leaves
	name    string
	dice    dice
	process *process
	node    *cluster.Node
}

func (w *world) startClients(ctx context.Context, clients *sync.WaitGroup, d dice) {
	start := func(name string, act func(*visit) error) {
		own := d.split()
		clients.Go(func() { w.keepVisiting(ctx, name, own, act) })
	}
	for _, name := range []string{"a", "b", "c"} {
		start("publisher-"+name, (*visit).publish)
	}
	for _, name := range []string{"a", "b"} {
		start("worker-"+name, func(v *visit) error { return v.consume(work) })
	}
	start("follower", func(v *visit) error { return v.consume(ordered) })
	start("getter", (*visit).get)
	start("reader", (*visit).read)
}

// keepVisiting connects to any node, and after a while or a failure to another.
func (w *world) keepVisiting(ctx context.Context, name string, d dice, act func(*visit) error) {
	for number := 1; pause(ctx, d.between(0, time.Second)); number++ {
		p := oneOf(d, w.wantedHosts()...).running()
		if p == nil || p.node.Load().Ready() != nil {
			continue
		}
		staying, leave := context.WithTimeout(p.serving, d.between(time.Second, 40*time.Second))
		unhook := context.AfterFunc(ctx, leave)
		v := &visit{world: w, ctx: staying, name: fmt.Sprint(name, "-", number, "@", p.name), dice: d.split(), process: p, node: p.node.Load()}
		w.note("%s connects", v.name)
		err := act(v)
		w.note("%s leaves: %v", v.name, err)
		if isRefusal(err) && !p.dead() {
			w.found("%s was refused, though a failure is to be a pause or a lost connection: %v", v.name, err)
		}
		unhook()
		leave()
	}
}

func isRefusal(err error) bool {
	refusal, refused := errors.AsType[*amqp.Error](err)
	return refused && refusal.Code != amqp.ConnectionForced || errors.Is(err, session.ErrCancelled)
}

func (v *visit) publish() error {
	ctx, fail := context.WithCancelCause(v.ctx)
	defer fail(nil)
	channel := &publishingChannel{name: v.name}
	publisher, err := session.OpenPublisher(ctx, v.node, "/", session.AsBroker(), session.Answers{
		Answered: func(accepted bool) { v.ledger.answered(channel, accepted) },
		Failed:   fail,
	})
	if err != nil {
		return err
	}
	defer publisher.Close()
	for pause(ctx, v.publishPause()) {
		if v.ledger.unanswered(channel) > maxUnconfirmed {
			continue
		}
		err := publisher.Batch(ctx, func(ch *session.Channel) (err error) {
			for left := 1 + v.dice.IntN(4); left > 0 && err == nil; left-- {
				err = ch.Publish(0, v.ledger.send(channel, v.pickRoute(), v.pickSize()))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// publishPause is often short, so that several batches are in flight.
func (v *visit) publishPause() time.Duration {
	if v.dice.oneIn(2) {
		return v.dice.between(0, 2*v.plan.MostLatency)
	}
	return v.dice.between(0, 4*v.plan.PublishInterval)
}

func (v *visit) pickRoute() *route {
	r := oneOf(v.dice, toWork, toWork, toWork, toOrdered, toOrdered, toBoth, toBoth, toExpiring, toCapped, toFull)
	if r == toCapped && versionAt(v.node) < countsDrops {
		return toWork
	}
	return r
}

func (v *visit) pickSize() int {
	switch {
	case v.dice.oneIn(2000):
		return command.MaxChunkBytes + v.dice.IntN(1000) // it is staged in chunks
	case v.dice.oneIn(20):
		return v.dice.IntN(8000)
	default:
		return v.dice.IntN(300)
	}
}

func (w *world) publishOne(ctx context.Context, n *cluster.Node) error {
	client, err := session.Connect(ctx, n, "/", session.AsBroker())
	if err != nil {
		return err
	}
	defer client.Close()
	channel := &publishingChannel{name: "the last publisher"}
	outcome, err := client.Publish(ctx, w.ledger.send(channel, toBoth, 10))
	if err == nil {
		w.ledger.answered(channel, outcome == session.Routed)
	}
	return err
}

// held is a delivery that its client has not settled.
type held struct {
	tag  command.DeliveryTag
	copy *queuedCopy
}

// consume takes deliveries on one goroutine, and settles them later on another.
func (v *visit) consume(queue string) error {
	prefetch := oneOf[uint16](v.dice, 5, 20, 100)
	err := v.consumeWith(queue, prefetch, v.settleSome)
	if queue == ordered && isRefusal(err) && strings.Contains(err.Error(), "exclusive") {
		return nil // the cluster has yet to end the last visit
	}
	return err
}

func (v *visit) consumeWith(queue string, prefetch uint16, settle func(*consumingChannel, *session.Channel, []held) error) error {
	consumer, err := session.OpenConsumer(v.ctx, v.node, "/", session.AsBroker(), prefetch, command.Consume{Queue: queue, Tag: "c", Exclusive: queue == ordered})
	if err != nil {
		return err
	}
	defer consumer.Close()
	ctx, stop := context.WithCancel(v.ctx)
	channel, unsettled := newConsumingChannel(v.name, queue), make(chan held, prefetch)
	var settling sync.WaitGroup
	settling.Go(func() {
		for {
			var batch []held
			select {
			case first := <-unsettled:
				batch = append(batch, first)
			case <-ctx.Done():
				return
			}
			if !pause(ctx, v.dice.between(0, v.plan.PublishInterval)) {
				return
			}
			for len(unsettled) > 0 {
				batch = append(batch, <-unsettled)
			}
			_ = consumer.Batch(ctx, func(ch *session.Channel) error { return settle(channel, ch, batch) }) // Run fails too
		}
	})
	err = consumer.Run(ctx, func(d session.Delivery) error {
		if v.process.dead() {
			return errDown
		}
		select {
		case unsettled <- held{d.Tag, v.ledger.delivered(channel, d)}:
		default:
			v.found("%s has more deliveries than its prefetch of %d", v.name, prefetch)
		}
		return nil
	})
	v.ledger.closed(channel)
	stop()
	settling.Wait()
	return err
}

func (v *visit) settleSome(channel *consumingChannel, ch *session.Channel, batch []held) error {
	for _, h := range batch {
		settlement := command.Settle{Op: command.OpAck, First: h.tag, Last: h.tag}
		switch {
		case channel.queue != work:
		case v.dice.oneIn(10):
			settlement.Op, settlement.Flags = command.OpNack, command.Requeue
		case v.dice.oneIn(10) && versionAt(v.node) >= countsDrops:
			settlement.Op = command.OpReject
		}
		v.ledger.settling(channel, h.copy, settlement)
		if err := ch.Settle(settlement); err != nil {
			return err
		}
	}
	return nil
}

// get learns that its acks have applied, as a consumer cannot.
func (v *visit) get() error {
	client, err := session.Connect(v.ctx, v.node, "/", session.AsBroker())
	if err != nil {
		return err
	}
	defer client.Close()
	for pause(v.ctx, v.dice.between(0, 3*time.Second)) {
		queue := oneOf(v.dice, dead, capped, full)
		d, err := client.Get(v.ctx, queue)
		if err != nil || v.process.dead() {
			return err
		}
		if d == nil {
			continue
		}
		channel, ack := newConsumingChannel(v.name, queue), command.Settle{Op: command.OpAck, First: d.Tag, Last: d.Tag}
		got := v.ledger.delivered(channel, *d)
		v.ledger.settling(channel, got, ack)
		if err := client.Settle(v.ctx, ack); err != nil {
			return err
		}
		v.ledger.gone(channel, got)
	}
	return nil
}

// read checks that a node shows all that was confirmed before it was asked, and that it guards its version.
func (v *visit) read() error {
	for pause(v.ctx, v.dice.between(0, 2*time.Second)) {
		if version := versionAt(v.node); version > v.process.build {
			v.found("machine version %d is in force, though %s supports only %d", version, v.process.name, v.process.build)
		}
		confirmed := v.ledger.confirmedInKept()
		if err := v.node.CatchUp(v.ctx); err != nil {
			return err
		}
		var q command.QueueInfo
		v.node.Query(func(view command.View) { q, _ = view.Queue("/", kept) })
		if q.Messages() < confirmed && !v.process.dead() {
			v.found("%s read %d messages in %s, after %d were confirmed", v.name, q.Messages(), kept, confirmed)
		}
		v.checkLengths()
		if v.plan.Upgrades && v.dice.oneIn(4) {
			v.tryNewerCommand()
		}
	}
	return nil
}

// checkLengths allows for the messages that have returned to full, which drops none to make room for them.
func (v *visit) checkLengths() {
	var dropping, refusing command.QueueInfo
	v.node.Query(func(view command.View) {
		dropping, _ = view.Queue("/", capped)
		refusing, _ = view.Queue("/", full)
	})
	if dropping.Ready > maxLength || refusing.Ready > 2*maxLength {
		v.found("%s read %d messages in %s and %d in %s, with a limit of %d", v.name, dropping.Ready, capped, refusing.Ready, full, maxLength)
	}
}

func (v *visit) tryNewerCommand() {
	newer := command.NoteAct{}
	_, err := session.Administer(v.ctx, v.node, newer)
	if version := versionAt(v.node); err == nil && version < command.Since(newer) {
		v.found("%T has reached the log under machine version %d", newer, version)
	}
}

// drain consumes from all queues until they are empty, and then describes them.
func (w *world) drain(h *host, queues *map[string]command.QueueInfo) error {
	p := h.running()
	if p == nil {
		return errDown
	}
	ctx, stop := context.WithTimeout(p.serving, callTimeout)
	var consumers sync.WaitGroup
	defer consumers.Wait()
	defer stop()
	for _, queue := range queueNames {
		v := &visit{world: w, ctx: ctx, name: "the last consumer@" + h.name, dice: newDice(0), process: p, node: p.node.Load()}
		consumers.Go(func() { w.note("%s leaves %s: %v", v.name, queue, v.consumeWith(queue, 1000, v.settleSome)) })
	}
	var left int64
	for pause(ctx, 250*time.Millisecond) && p.node.Load().CatchUp(ctx) == nil {
		left, *queues = 0, map[string]command.QueueInfo{}
		p.node.Load().Query(func(view command.View) {
			for q := range view.Queues("/", "") {
				(*queues)[q.Name] = q
				left += q.Messages()
			}
		})
		if left == 0 {
			return nil
		}
	}
	return fmt.Errorf("%d messages are left", left)
}
