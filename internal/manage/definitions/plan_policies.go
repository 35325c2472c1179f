package definitions

import (
	"bytes"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
)

func (p *plan) policy(e Policy) error {
	if _, err := p.within(&e.VHost, e.Name); err != nil {
		return err
	}
	return p.addPolicy(e, false)
}

// withoutMirroring drops the keys of queue mirroring, which RabbitMQ 3 exports, and names them.
func withoutMirroring(e Policy) (_ Policy, dropped []string) {
	ofExchanges := false
	for field := range amqp.Table(e.Definition).All() {
		key := string(field)
		if strings.HasPrefix(key, "ha-") {
			dropped = append(dropped, key)
		}
		ofExchanges = ofExchanges || key == "alternate-exchange" || strings.HasPrefix(key, "federation-")
	}
	if len(dropped) == 0 {
		return e, nil
	}
	e.Definition = jsontable.Table(amqp.Table(e.Definition).Without(dropped...))
	// Those keys kept the policy off quorum queues and streams, which its limits would now cut.
	if e.ApplyTo == "queues" || slices.Contains([]string{"", "all"}, e.ApplyTo) && !ofExchanges {
		e.ApplyTo = "classic_queues"
	}
	return e, dropped
}

func (p *plan) addPolicy(e Policy, operator bool) error {
	e, mirroring := withoutMirroring(e)
	if len(mirroring) > 0 {
		if len(e.Definition) == 0 {
			return p.skip("it only sets up mirroring, and every queue is replicated")
		}
		p.ignore(strings.Join(mirroring, ", ") + ": every queue is replicated; the rest applies to " + e.ApplyTo)
	}
	put, err := p.Rules.Policy(e, operator)
	if err != nil {
		return err
	}
	current, exists := held(p, command.View.Policies, e.VHost, func(o command.Policy) bool { return o.Operator == operator && o.Name == e.Name })
	same := current.Pattern == put.Pattern && current.ApplyTo == put.ApplyTo && current.Priority == put.Priority &&
		bytes.Equal(current.Definition.Canonical(), put.Definition.Canonical())
	return p.replace(exists, same, put)
}
