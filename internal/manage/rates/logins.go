package rates

import (
	"errors"
	"sync/atomic"

	"github.com/warren-broker/warren/internal/amqp"
)

// Logins count the credentials that this node has checked, by protocol.
type Logins struct{ AMQP, AMQP10, MQTT, STOMP, HTTP LoginCount }

// LoginCount is safe for concurrent use.
type LoginCount struct{ succeeded, failed atomic.Uint64 }

// Record counts the outcome of a check. One that gave no verdict, for want of a leader, is no attempt.
func (c *LoginCount) Record(err error) {
	if err == nil {
		c.succeeded.Add(1)
	} else if _, refused := errors.AsType[*amqp.Error](err); refused {
		c.failed.Add(1)
	}
}

// LoginTotals are one protocol's, under RabbitMQ's names.
type LoginTotals struct {
	Protocol  string `json:"protocol"`
	Attempts  uint64 `json:"auth_attempts"`
	Failed    uint64 `json:"auth_attempts_failed"`
	Succeeded uint64 `json:"auth_attempts_succeeded"`
}

// Totals lists the protocols.
func (l *Logins) Totals() []LoginTotals {
	return []LoginTotals{l.AMQP.totals("amqp091"), l.HTTP.totals("http"), l.AMQP10.totals("amqp10"), l.MQTT.totals("mqtt"), l.STOMP.totals("stomp")}
}

func (c *LoginCount) totals(protocol string) LoginTotals {
	failed, succeeded := c.failed.Load(), c.succeeded.Load()
	return LoginTotals{protocol, failed + succeeded, failed, succeeded}
}
