package simulation

import (
	"context"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

// The queues in which messages end up.
const (
	work    = "work"    // its consumers compete, and ack, requeue and reject
	ordered = "ordered" // it has one consumer at a time
	kept    = "kept"    // it has none until the end, so its bodies outlast every snapshot
	dead    = "dead"    // it gets the dead letters of expiring
	capped  = "capped"  // it drops its oldest
	full    = "full"    // it refuses publishes
)

const expiring = "expiring"

var queueNames = []string{work, ordered, kept, dead, capped, full}

// route is where a message is published, and the queues that must get it.
type route struct {
	exchange, key string
	queues        []string
}

var (
	toWork     = &route{key: work, queues: []string{work}}
	toOrdered  = &route{key: ordered, queues: []string{ordered}}
	toBoth     = &route{exchange: "amq.fanout", queues: []string{ordered, kept}}
	toExpiring = &route{key: expiring, queues: []string{dead}}
	toCapped   = &route{key: capped, queues: []string{capped}}
	toFull     = &route{key: full, queues: []string{full}}
)

// maxLength is the limit of capped and full.
const maxLength = 5

// countsDrops is the first machine version under which a drop can be accounted for.
const countsDrops = 2

func declareTopology(ctx context.Context, n *cluster.Node) error {
	limit := amqp.Table{}.Append("x-max-length", amqp.Int64(maxLength))
	arguments := map[string]amqp.Table{
		capped: limit,
		full:   amqp.Table{}.Append("x-max-length", amqp.Int64(maxLength)).Append("x-overflow", amqp.String("reject-publish")),
		expiring: amqp.Table{}.Append("x-message-ttl", amqp.Int64(1500)).
			Append("x-dead-letter-exchange", amqp.String("")).Append("x-dead-letter-routing-key", amqp.String(dead)),
	}
	var commands []command.Command
	for _, name := range append([]string{expiring}, queueNames...) {
		commands = append(commands, command.DeclareQueue{Queue: command.Queue{Name: name, Durable: true, Arguments: arguments[name]}})
	}
	for _, name := range toBoth.queues {
		commands = append(commands, command.BindQueue{Source: toBoth.exchange, Destination: name})
	}
	client, err := session.Connect(ctx, n, "/", session.AsBroker())
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = client.DoAll(ctx, commands)
	return err
}
