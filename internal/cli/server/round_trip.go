package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli"
)

const roundTripTimeout = 30 * time.Second

// newRoundTripCommand is the chart's test. Its queue goes with its connection.
func newRoundTripCommand() *cobra.Command {
	return cli.Command(&cobra.Command{
		Use:    "round-trip AMQP-URL",
		Short:  "Send a confirmed message, and receive it",
		Args:   cobra.ExactArgs(1),
		Hidden: true,
	}, func(c *cli.Call) error {
		login := &amqp.PlainAuth{Username: c.API.User, Password: c.API.Password}
		conn, err := amqp.DialConfig(c.Args[0], amqp.Config{SASL: []amqp.Authentication{login}, TLSClientConfig: c.API.TLS})
		if err != nil {
			return fmt.Errorf("connect to %s as %q: %w", c.Args[0], login.Username, err)
		}
		ctx, cancel := context.WithTimeout(c, roundTripTimeout)
		defer cancel()
		context.AfterFunc(ctx, func() { _ = conn.CloseDeadline(time.Now()) }) // frees whatever waits
		if err := roundTrip(conn); err != nil {
			return errors.Join(err, ctx.Err())
		}
		return errors.Join(conn.Close(), c.Report("a message was confirmed and received"))
	})
}

func roundTrip(conn *amqp.Connection) error {
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	queue, err := channel.QueueDeclare("", false, false, true, false, nil)
	if err != nil {
		return err
	}
	deliveries, err := channel.Consume(queue.Name, "", true, false, false, false, nil)
	if err != nil {
		return err
	}
	if err := channel.Confirm(false); err != nil {
		return err
	}
	body := rand.Text()
	confirm, err := channel.PublishWithDeferredConfirm("", queue.Name, false, false, amqp.Publishing{Body: []byte(body)})
	switch {
	case err != nil:
		return err
	case !confirm.Wait():
		return errors.New("the message was not confirmed")
	case string((<-deliveries).Body) != body:
		return errors.New("the message did not arrive")
	}
	return nil
}
