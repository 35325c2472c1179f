package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/amqp/amqpclient"
	"github.com/warren-broker/warren/internal/cli/bench"
	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/cli/output"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
)

const defaultAMQPURL = "amqp://127.0.0.1:5672"

type benchOptions struct {
	bench.Config
	tls         client.TLSFiles
	size        string
	json, quiet bool
}

func benchCommand() *cobra.Command {
	var o benchOptions
	cmd := &cobra.Command{
		Use:   "bench [URL...]",
		Short: "Measure any AMQP or MQTT broker",
		Long: `Measure any AMQP or MQTT broker with persistent, confirmed and acked messages, and account for each one.

It declares an exchange and queues of its own, and removes them. Publishers, and then consumers, take the URLs in turn.
Without one it uses WARREN_AMQP_URL, which may list several, or ` + defaultAMQPURL + `.
A URL without a login takes WARREN_USER and WARREN_PASSWORD.
Its own client is leaner than an application's. With --amqp091-go it publishes and consumes through that library.
With --confirm-window 1 each publisher waits for a confirm before it sends the next message.
With --amqp10 it publishes and consumes in AMQP 1.0, and --prefetch is the link credit.
With mqtt:// or mqtts:// URLs it speaks MQTT 5, at QoS 1 with lasting sessions. --queues then counts topics,
and --prefetch is the Receive Maximum.
If a message is lost, duplicated or invalid, the exit code is 8.`,
		Example: `  warren bench
  warren bench amqp://ann:secret@mq1 amqp://ann:secret@mq2 --publishers 4 --consumers 4 --queues 100
  warren bench --amqp091-go --publishers 100 --confirm-window 1
  warren bench --rate 1000 --size 64 --duration 1m --json
  warren bench --exchange-type topic --bindings 1000
  warren bench --messages 1000000 --fill-then-drain
  warren bench mqtt://mq1 mqtt://mq2 --publishers 10 --consumers 10 --queues 10`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              o.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&o.AMQP091Go, "amqp091-go", false, "publish and consume through RabbitMQ's Go client, and not the leaner built-in one")
	flags.BoolVar(&o.AMQP10, "amqp10", false, "publish and consume in AMQP 1.0, and not in 0-9-1")
	flags.IntVar(&o.Publishers, "publishers", 1, "publishing connections")
	flags.IntVar(&o.Consumers, "consumers", 1, "consuming connections, which share out the queues")
	flags.IntVar(&o.Declarers, "declarers", 1, "connections that declare the queues")
	flags.IntVar(&o.Queues, "queues", 1, "queues")
	flags.StringVar(&o.QueueType, "queue-type", "quorum", strings.Join(bench.QueueTypes, " or "))
	flags.StringVar(&o.ExchangeType, "exchange-type", "direct", strings.Join(bench.ExchangeTypes, ", "))
	flags.IntVar(&o.Bindings, "bindings", 0, "bindings, spread over the queues (default: one each)")
	flags.StringVar(&o.size, "size", "1KiB", "`size` of a body, from 16 bytes")
	flags.IntVar(&o.Rate, "rate", 0, "messages a second over all publishers (default: no limit)")
	flags.IntVar(&o.ConfirmWindow, "confirm-window", 1000, "unconfirmed messages of each publisher; with 1 it waits for each confirm")
	flags.IntVar(&o.Prefetch, "prefetch", 1000, "unacked messages of each consumer on each queue; 0 is no limit")
	flags.BoolVar(&o.MultiAck, "multi-ack", false, "ack many messages at once, not each by itself")
	flags.DurationVar(&o.Duration, "duration", 10*time.Second, "how long to publish")
	flags.Int64Var(&o.Messages, "messages", 0, "how many messages to publish, in place of the default duration")
	flags.BoolVar(&o.FillThenDrain, "fill-then-drain", false, "start consuming when publishing has ended")
	flags.BoolVar(&o.SpareFirst, "spare-first", false, "connect no publisher or consumer to the first URL, so that its node may be killed")
	flags.IntSliceVar(&o.PIDs, "pids", nil, "`ids` of the broker's processes, to measure their CPU and memory (Linux)")
	flags.DurationVar(&o.Rest, "rest", 0, "how long to rest after declaring; with --pids, its second half gives the idle CPU")
	flags.DurationVar(&o.Patience, "timeout", 30*time.Second, "how long the broker may make no progress")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "show no progress")
	o.tls.AddFlags(flags)
	completeFlag(cmd, "queue-type", choices(bench.QueueTypes...))
	completeFlag(cmd, "exchange-type", choices(bench.ExchangeTypes...))
	return cmd
}

func (o *benchOptions) run(cmd *cobra.Command, urls []string) error {
	if o.Messages > 0 && !cmd.Flags().Changed("duration") {
		o.Duration = 0
	}
	if err := o.settle(urls); err != nil {
		return Usage(err)
	}
	if !o.quiet {
		o.Progress = func(p bench.Progress) { printProgress(cmd.ErrOrStderr(), p) }
	}
	result, err := bench.Run(cmd.Context(), o.Config)
	if result == nil {
		return err
	}
	if fault := result.Fault(); fault != nil {
		err = errors.Join(codedError{fault, exitLoss}, err)
	}
	if o.json {
		return errors.Join(err, output.JSON(cmd.OutOrStdout(), result))
	}
	return errors.Join(err, printResult(cmd.OutOrStdout(), result))
}

func (o *benchOptions) settle(urls []string) error {
	size, err := humanize.ParseBytes(o.size)
	if err != nil || size > math.MaxInt32 {
		return fmt.Errorf("--size must be a size such as 64 or 16KiB, up to 512MiB, not %q", o.size)
	}
	o.SizeBytes = int(size)
	secure, err := o.tls.Load()
	if err != nil {
		return err
	}
	if len(urls) == 0 {
		urls = strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("WARREN_AMQP_URL")), defaultAMQPURL))
	}
	if mqttclient.IsURL(urls[0]) {
		return o.settleMQTT(urls, secure)
	}
	for _, text := range urls {
		target, err := amqpclient.ParseURL(text, secure)
		if err != nil {
			return err
		}
		if given, _ := url.Parse(strings.TrimSpace(text)); given.User == nil { // ParseURL has read it
			target.User, target.Password, err = client.Login()
			if err != nil {
				return err
			}
		}
		o.Targets = append(o.Targets, target)
	}
	return o.Check()
}

func (o *benchOptions) settleMQTT(urls []string, secure *tls.Config) error {
	for _, text := range urls {
		target, err := mqttclient.ParseURL(text, secure)
		if err == nil && target.User == "" {
			target.User, target.Password, err = client.Login()
		}
		if err != nil {
			return err
		}
		o.MQTT = append(o.MQTT, target)
	}
	return o.Check()
}

func printProgress(w io.Writer, p bench.Progress) {
	line := fmt.Sprintf("%4ds  %-10s %9s confirmed/s %9s consumed/s", int(p.Elapsed.Seconds()), p.Phase, whole(p.ConfirmRate), whole(p.ConsumeRate))
	if p.Blocked != "" {
		line += "  blocked: " + output.Line(p.Blocked)
	}
	fmt.Fprintln(w, line)
}

func printResult(w io.Writer, r *bench.Result) error {
	row := func(name string, count int64, seconds, rate float64, l bench.Latency) []string {
		cells := []string{name, humanize.Comma(count), fmt.Sprintf("%.2f", seconds), whole(rate)}
		for _, millis := range []float64{l.P50, l.P90, l.P99, l.P999, l.Max} {
			cells = append(cells, fmt.Sprintf("%.2f", millis))
		}
		return cells
	}
	if err := output.Table(w, []string{"", "MESSAGES", "SECONDS", "PER SECOND", "P50 MS", "P90 MS", "P99 MS", "P99.9 MS", "MAX MS"}, [][]string{
		row("confirmed", r.Confirmed, r.PublishSeconds, r.ConfirmRate, r.ConfirmLatency),
		row("consumed", r.Consumed, r.ConsumeSeconds, r.ConsumeRate, r.DeliveryLatency),
	}); err != nil {
		return err
	}
	lost := "unknown"
	if r.Complete {
		lost = humanize.Comma(r.Lost)
	}
	summary := fmt.Sprintf("\nlost %s, duplicated %d, invalid %d, nacked %d\n", lost, r.Duplicated, r.Invalid, r.Nacked)
	if r.DeclareRate > 0 {
		summary += fmt.Sprintf("queues declared per second: %s\n", whole(r.DeclareRate))
	}
	if b := r.Broker; b != nil {
		summary += fmt.Sprintf("broker: %.1f µs of CPU per delivery, largest process %.0f MiB\n", b.CPUMicrosEach, b.LargestRSSMiB)
		if b.IdleCPUPercent != nil {
			summary += fmt.Sprintf("broker at rest: %.1f%% of a core\n", *b.IdleCPUPercent)
		}
	}
	_, err := io.WriteString(w, summary)
	return err
}

func whole(n float64) string { return humanize.Comma(int64(math.Round(n))) }
