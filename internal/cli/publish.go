package cli

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxBodyBytes = 512 << 20

var propertyNames = []string{
	"app_id", "content_encoding", "content_type", "correlation_id", "delivery_mode", "expiration",
	"message_id", "priority", "reply_to", "timestamp", "type", "user_id",
}

func publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish EXCHANGE KEY [BODY]",
		Short: "Publish a message, and wait until it is safe",
		Long: `Publish a persistent message, and wait until it is safe. Without BODY it is standard input, byte for byte.
The exchange '' sends it to the queue that KEY names. If it reaches no queue, the exit code is 7.`,
		Example: `  warren publish '' orders 'hello'
  warren publish events order.created -H tenant=acme -p content_type=application/json < order.json
  seq 100 | warren publish '' jobs --lines`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("exchanges")),
	}
	headers := tableFlag(cmd, "header", "H", "a header")
	pairs := cmd.Flags().StringArrayP("property", "p", nil, "a property as `NAME=TEXT`: "+strings.Join(propertyNames, ", "))
	lines := cmd.Flags().Bool("lines", false, "publish each line of standard input that is not empty")
	return Command(InVHost(cmd), func(c *Call) error {
		properties, err := propertiesOf(*pairs, headers)
		if err != nil {
			return Usage(err)
		}
		body := []byte(c.optional(2))
		switch given := len(c.Args) > 2; {
		case *lines && given:
			return Usage(errors.New("--lines reads standard input, so leave out BODY"))
		case *lines:
			return publishLines(c, properties)
		case !given:
			body, err = c.readInput("-", maxBodyBytes)
			if err != nil {
				return err
			}
		}
		if err := publish(c, properties, body); err != nil {
			return err
		}
		return reportPublished(c, 1)
	})
}

// propertiesOf refuses unknown names, which the API would drop in silence.
func propertiesOf(pairs []string, headers table) (map[string]any, error) {
	properties := map[string]any{"delivery_mode": 2}
	if len(headers) > 0 {
		properties["headers"] = headers
	}
	for _, pair := range pairs {
		name, text, found := strings.Cut(pair, "=")
		name = strings.ToLower(strings.ReplaceAll(name, "-", "_"))
		if !found || !slices.Contains(propertyNames, name) {
			return nil, fmt.Errorf("--property %q must be NAME=TEXT, with one of the names %s", pair, strings.Join(propertyNames, ", "))
		}
		if !utf8.ValidString(text) {
			return nil, fmt.Errorf("--property %s is not UTF-8", name)
		}
		properties[name] = text
		if name == "delivery_mode" || name == "priority" || name == "timestamp" {
			number, err := strconv.ParseUint(text, 10, 64)
			if err != nil {
				return nil, fmt.Errorf("--property %s must be a whole number, not %q", name, text)
			}
			properties[name] = number
		}
	}
	return properties, nil
}

func publish(c *Call, properties map[string]any, body []byte) error {
	exchange := c.object("exchanges", "exchange", c.exchange())
	message := map[string]any{"routing_key": c.Args[1], "properties": properties, "payload": body, "payload_encoding": "base64"}
	var answer struct{ Routed bool }
	if err := c.request(http.MethodPost, exchange.at("/publish"), message, &answer); err != nil || answer.Routed {
		return err
	}
	return codedError{fmt.Errorf("the message reached no queue from %s ('warren explain' says why)", exchange.name), exitUnroutable}
}

func publishLines(c *Call, properties map[string]any) error {
	lines := bufio.NewScanner(transform.NewReader(c.Stdin, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxBodyBytes)
	for number, published := 1, 0; ; number++ {
		more, err := interruptible(c, func() (bool, error) { return lines.Scan(), lines.Err() })
		if err == nil && !more {
			return reportPublished(c, published)
		}
		if err == nil && len(lines.Bytes()) > 0 {
			err = publish(c, properties, lines.Bytes())
			published++
		}
		if err != nil {
			return fmt.Errorf("stopped at line %d; all before it are published: %w", number, err)
		}
	}
}

func reportPublished(c *Call, count int) error {
	return c.Print(map[string]int{"published": count}, nil, [][]string{{"published " + english.Plural(count, "message", "")}})
}
