package explain

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/routing"
)

// visitHash judges the bindings together, since the hash picks one of them. Their number is bounded.
func (w *walk) visitHash(step *Step, exchange command.ExchangeInfo) {
	bindings := slices.Collect(paged.BindingsFrom(w.state, w.vhost, exchange.Name))
	index := routing.Hashed(exchange.Arguments, func(i int) string {
		return routing.DestinationName(bindings[i].Destination, bindings[i].ToExchange)
	})
	total := 0
	for i, b := range bindings {
		index.Add(b.RoutingKey, b.Arguments, i)
		weight, _ := strconv.Atoi(b.RoutingKey) // the machine checked it
		total += weight
	}
	picked, hashed := index.Match(&w.message, nil), hashedPart(exchange)
	for i, b := range bindings {
		verdict, choice := verdictOn(b), "another binding"
		verdict.Matched = slices.Contains(picked, i)
		if verdict.Matched {
			choice = "this binding"
		}
		verdict.Reason = fmt.Sprintf("The hash of %s picks %s. This one has a weight of %s in %d.", hashed, choice, b.RoutingKey, total)
		w.record(step, verdict)
	}
}

func hashedPart(exchange command.ExchangeInfo) string {
	if header, _ := exchange.Arguments.Get("hash-header"); len(header.Data) > 0 {
		return fmt.Sprintf("the header %q", header.Data)
	}
	if property, _ := exchange.Arguments.Get("hash-property"); len(property.Data) > 0 {
		return fmt.Sprintf("the property %s", property.Data)
	}
	return "the routing key"
}
