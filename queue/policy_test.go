package queue

import (
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// The types are those that RabbitMQ 4.2.5 gives a policy with that one key.
func TestAPolicyAppliesToTheTypesThatItDoesOnRabbitMQ(t *testing.T) {
	for types, keys := range map[string]string{
		"classic quorum stream": "max-length-bytes consumer-timeout queue-version queue-leader-locator stream-filter-size-bytes " +
			"alternate-exchange federation-upstream federation-upstream-set",
		"classic quorum": "message-ttl expires max-length overflow dead-letter-exchange dead-letter-routing-key",
		"classic":        "queue-mode queue-master-locator",
		"quorum":         "delivery-limit dead-letter-strategy max-in-memory-length max-in-memory-bytes target-group-size",
		"stream":         "max-age initial-cluster-size stream-max-segment-size-bytes",
	} {
		for key := range strings.FieldsSeq(keys) {
			for kind := range command.QueueTypes {
				if got := Applies(kind, amqp.Table{}.Append(key, amqp.Int64(1))); got != strings.Contains(types, kind.String()) {
					t.Errorf("%s on a %s queue: %t", key, kind, got)
				}
			}
		}
	}
}

func TestAPolicyForRetriesGivesAClassicQueueItsDeliveryLimit(t *testing.T) {
	definition := amqp.Table{}.Append("delayed-retry-type", amqp.String("all")).Append("delivery-limit", amqp.Int64(4))
	if !Applies(command.Classic, definition) || Applies(command.Stream, definition) {
		t.Fatal("it must apply to a classic queue, and not to a stream")
	}
}

func TestTheEffectivePolicyHasTheLowerLimitAndOtherwiseTheOperatorsValue(t *testing.T) {
	table := func(length, limit int64, overflow string) amqp.Table {
		return amqp.Table{}.Append("max-length", amqp.Int64(length)).Append("delivery-limit", amqp.Int64(limit)).Append("overflow", amqp.String(overflow))
	}
	from := Sources{Arguments: amqp.Table{}.Append("x-max-length", amqp.Int64(1)), Policy: table(5, -1, "drop-head"), OperatorPolicy: table(9, 3, "reject-publish")}
	if got, want := from.EffectivePolicy().Canonical(), table(5, 3, "reject-publish").Canonical(); string(got) != string(want) {
		t.Fatal(from.EffectivePolicy())
	}
}
