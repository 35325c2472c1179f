package e2e

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func declareExclusive(channel *amqp.Channel) error {
	_, err := channel.QueueDeclare("mine", true, false, true, false, nil)
	return err
}

func TestAnExclusiveQueueGoesWithItsNode(t *testing.T) {
	t.Parallel()
	for name, frozen := range map[string]bool{"killed": false, "frozen": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, 3)
			home := c.Followers()[0]
			owner, heir := home.Channel(), c.Others(home)[0].Dial()
			check(t, declareExclusive(owner))
			expectForced := watchClose(t, owner)
			claim := func() error {
				channel, err := heir.Channel()
				check(t, err)
				err = declareExclusive(channel)
				if replyCode(err) != amqp.ResourceLocked {
					check(t, err)
				}
				return err
			}
			if claim() == nil {
				t.Fatal("the queue was taken from a live owner")
			}

			if frozen {
				home.Pause()
				if claim() == nil {
					t.Fatal("the queue was taken from an owner that may be alive")
				}
			} else {
				home.Kill()
			}
			testcluster.Eventually(t, "the queue is free", claim)
			if frozen {
				home.Resume()
				expectForced()
			}
			c.Start()
			if err := declareExclusive(home.Channel()); replyCode(err) != amqp.ResourceLocked {
				t.Fatalf("the old owner's node does not respect the new owner: %v", err)
			}

			check(t, heir.Close())
			for _, n := range c.Nodes {
				if exists(t, n, "mine") {
					t.Fatalf("%s has an orphan", n.Name)
				}
			}
		})
	}
}
