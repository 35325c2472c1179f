package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"math"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/cli/output"
)

const (
	consumerTag     = "warren-consume"
	consumePrefetch = 100
	closeTimeout    = 10 * time.Second
)

// consumption is one run of consume. It speaks AMQP, because the HTTP API acks
// a message before we have it, and a failed write would then lose it.
type consumption struct {
	*Call
	count     uint
	idle      time.Duration
	noNewline bool
	arguments amqp.Table

	conn     *amqpclient.Conn
	mu       sync.Mutex // keeps the close from coming between a write and its ack
	stopping bool
}

func consumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consume QUEUE",
		Short: "Take messages from a queue, and print them",
		Long: `Take messages from a queue until Ctrl-C, and print each body with a line feed, or with --json each message on a line.
A message is acked once it is written. A file or a pipe gets the exact bytes.`,
		Example: `  warren consume orders
  warren consume orders --idle 2s --json > orders.jsonl
  warren consume images --count 1 --no-newline > first.png
  warren consume history --offset first --idle 1s`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("queues")),
	}
	var run consumption
	cmd.Flags().UintVarP(&run.count, "count", "n", 0, "stop after this many, and touch no others")
	cmd.Flags().DurationVar(&run.idle, "idle", 0, "stop when none has come for this long")
	cmd.Flags().BoolVar(&run.noNewline, "no-newline", false, "add nothing to the bodies")
	offset := cmd.Flags().String("offset", "", "`where` to start in a stream: first, last, next, an offset, an age such as 2h, or an RFC 3339 time")
	filters := cmd.Flags().StringArray("filter", nil, "read only a stream's messages with this x-stream-filter-`value`; may be repeated")
	completeFlag(cmd, "offset", choices("first", "last", "next"))
	cmd.Flags().String("amqp-url", "", "`URL` of an AMQP port (WARREN_AMQP_URL, or that of the node at --url)")
	return Command(InVHost(cmd), func(c *Call) error {
		switch {
		case cmd.Flags().Changed("count") && run.count == 0:
			return Usage(errors.New("--count must be above zero"))
		case cmd.Flags().Changed("idle") && run.idle <= 0:
			return Usage(errors.New("--idle must be above zero"))
		}
		run.Call, run.arguments = c, streamArguments(*offset, *filters)
		return run.start()
	})
}

// streamArguments leaves it to the broker to refuse an offset that is none.
func streamArguments(offset string, filters []string) (arguments amqp.Table) {
	if len(filters) > 0 {
		// A queue that is no stream refuses an offset. It would ignore a filter, and give up all its messages.
		offset = cmp.Or(offset, "next")
	}
	start := amqp.String(offset)
	if number, err := strconv.ParseInt(offset, 10, 64); err == nil {
		start = amqp.Int64(number)
	} else if at, err := time.Parse(time.RFC3339, offset); err == nil {
		start = amqp.Timestamp(uint64(max(at.Unix(), 0)))
	}
	if offset != "" {
		arguments = arguments.Append("x-stream-offset", start)
	}
	if len(filters) > 0 {
		values := make([]amqp.Value, len(filters))
		for i, filter := range filters {
			values[i] = amqp.String(filter)
		}
		arguments = arguments.Append("x-stream-filter", amqp.Array(values...))
	}
	return arguments
}

func (r *consumption) start() error {
	if err := jsontable.CheckShort("a queue's name", r.Args[0]); err != nil {
		return Usage(err)
	}
	target, err := r.amqpTarget()
	if err != nil {
		return err
	}
	r.conn, err = amqpclient.Dial(r, target, "warren consume")
	if err != nil {
		return err
	}
	defer r.conn.Abort()
	defer context.AfterFunc(r, r.stop)()
	err = r.subscribe()
	if err == nil {
		err = r.receive()
	}
	if errors.Is(err, amqpclient.ErrClosed) {
		return context.Cause(r)
	}
	return err
}

func (r *consumption) subscribe() error {
	qos := &amqp.BasicQos{PrefetchCount: consumePrefetch}
	if r.count > 0 {
		qos.PrefetchCount = 1 // any that we held and gave back would be marked as redelivered
	}
	if err := r.conn.Call(qos, &amqp.BasicQosOK{}); err != nil {
		return err
	}
	return r.conn.Send(&amqp.BasicConsume{Queue: r.Args[0], ConsumerTag: consumerTag, Arguments: r.arguments})
}

// receive ends with ErrClosed once the broker has taken every ack.
func (r *consumption) receive() error {
	var d amqpclient.Delivery
	for taken := uint(1); ; taken++ {
		idle := time.AfterFunc(cmp.Or(r.idle, math.MaxInt64), r.stop)
		err := r.conn.NextDelivery(&d, maxBodyBytes)
		if idle.Stop(); err != nil {
			return err
		}
		if err := r.take(&d, taken == r.count); err != nil {
			r.stop()
			return errors.Join(err, r.awaitClose())
		}
		if taken == r.count {
			r.stop()
		}
	}
}

func (r *consumption) take(d *amqpclient.Delivery, last bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopping {
		return nil
	}
	if err := r.print(d); err != nil {
		return err
	}
	if last {
		if err := r.conn.Send(&amqp.BasicCancel{ConsumerTag: consumerTag}); err != nil {
			return err
		}
	}
	return r.conn.Send(&amqp.BasicAck{DeliveryTag: d.DeliveryTag})
}

func (r *consumption) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stopping {
		r.stopping = true
		time.AfterFunc(closeTimeout, r.conn.Abort)
		_ = r.conn.BeginClose() // the reader fails too
	}
}

func (r *consumption) awaitClose() error {
	for {
		if _, err := r.conn.Next(); errors.Is(err, amqpclient.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (r *consumption) print(d *amqpclient.Delivery) error {
	if uint64(len(d.Body)) < d.BodyBytes {
		return errors.New("a message is larger than the limit of 512 MiB")
	}
	if r.JSON {
		return printDelivery(r.Stdout, d)
	}
	body := d.Body
	if isTerminal(r.Stdout) {
		body = []byte(output.Text(string(body)))
	}
	if !r.noNewline {
		body = append(body, '\n')
	}
	_, err := r.Stdout.Write(body)
	return err
}

func printDelivery(w io.Writer, d *amqpclient.Delivery) error {
	var properties amqp.Properties
	if err := properties.Parse(d.Properties); err != nil {
		return err
	}
	m := message[*jsontable.Properties]{
		Exchange: string(d.Exchange), RoutingKey: string(d.RoutingKey), Redelivered: d.Redelivered,
		Properties: (*jsontable.Properties)(&properties), PayloadBytes: len(d.Body), Payload: string(d.Body), PayloadEncoding: "string",
	}
	if !utf8.Valid(d.Body) {
		m.Payload, m.PayloadEncoding = base64.StdEncoding.EncodeToString(d.Body), "base64"
	}
	return output.JSONLine(w, m)
}
