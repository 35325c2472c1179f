package workload

import (
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/lab"
)

// Probe has the node confirm one publish, which no queue takes.
func Probe(node *lab.Node) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s confirms no publish: %w", node, err)
		}
	}()
	s, err := Env{}.dial(node, lab.AMQP)
	if err != nil {
		return err
	}
	defer s.hangUp()
	c, err := s.logIn()
	if err != nil {
		return err
	}
	ch, err := c.open()
	if err != nil {
		return err
	}
	if err := ch.Confirm(false); err != nil {
		return err
	}
	confirm, err := ch.PublishWithDeferredConfirm("", "probe", false, false, amqp.Publishing{})
	if err != nil {
		return err
	}
	return ch.await(confirm)
}
