package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/cli/output"
)

// warn tells of a change that is allowed, but is likely a mistake.
func (c *Call) warn(format string, args ...any) {
	fmt.Fprintln(c.Stderr, "warning:", output.Line(fmt.Sprintf(format, args...)))
}

// warnOfIdleSettings repeats what the broker has to say about a queue or an exchange.
func (c *Call) warnOfIdleSettings(o object) {
	var answer struct{ Warnings []string }
	_ = c.request(http.MethodGet, o.at("?columns=warnings"), nil, &answer) // the change is made all the same
	for _, warning := range answer.Warnings {
		c.warn("%s", warning)
	}
}

// warnOfMissingExchanges looks up the exchanges that some settings name. The broker
// accepts any name, since the exchange may be declared later.
func (c *Call) warnOfMissingExchanges(settings table, keys ...string) {
	for _, key := range keys {
		var name string
		value, _ := settings[key].(json.RawMessage)
		if json.Unmarshal(value, &name) != nil || name == "" {
			continue
		}
		if isNotFound(c.request(http.MethodGet, c.object("exchanges", "exchange", name), nil, nil)) {
			outcome := "messages for it reach no queue"
			if strings.HasSuffix(key, "dead-letter-exchange") {
				outcome = "dead letters wait, unless their strategy is at-most-once"
			}
			c.warn("The %s %q does not exist. Until it does, %s.", key, name, outcome)
		}
	}
}

func (c *Call) warnOfIdleWildcards(exchange, key string) {
	if words := strings.Split(key, "."); !slices.Contains(words, "*") && !slices.Contains(words, "#") {
		return
	}
	var source struct {
		RoutesAs string `json:"routes_as"`
	}
	err := c.request(http.MethodGet, c.object("exchanges", "exchange", exchange).at("?columns=routes_as"), nil, &source)
	if err == nil && source.RoutesAs == "direct" {
		c.warn("The exchange %q routes as direct. Only a topic exchange takes * and # for wildcards.", exchange)
	}
}

func (c *Call) warnOfUnknownTags(tags []string) {
	for _, tag := range strings.FieldsFunc(strings.Join(tags, ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		if !slices.Contains(userTags, tag) {
			c.warn("The tag %q allows nothing. Those that do are %s.", tag, strings.Join(userTags, ", "))
		}
	}
}
