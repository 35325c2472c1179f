package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/output"
)

// explanation is a message's way.
type explanation struct {
	Queues, Notes []string
	Exchanges     []struct {
		Name, Type string
		Matched    int `json:"matched_count"`
		Missed     int `json:"missed_count"`
		Bindings   []struct {
			Destination, Reason string
			DestinationType     string `json:"destination_type"`
			RoutingKey          string `json:"routing_key"`
			Matched             bool
		}
		Alternate *struct{ Name, Reason string }
	}
}

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain EXCHANGE [KEY]",
		Short: "Show where a message would go, and why",
		Long:  "Show where a message would go, and why each binding matches or fails. It publishes nothing.\nIf the message would reach no queue, the exit code is 7.",
		Example: `  warren explain events order.br.created
  warren explain documents -H format=pdf -H pages=3
  warren explain events --unroutable`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("exchanges")),
	}
	headers := tableFlag(cmd, "header", "H", "a header")
	pairs := cmd.Flags().StringArrayP("property", "p", nil, "a property as `NAME=TEXT`, for an exchange that hashes one")
	unroutable := cmd.Flags().Bool("unroutable", false, "explain the exchange's recent messages that reached no queue")
	return Command(InVHost(cmd), func(c *Call) error {
		exchange := c.object("exchanges", "exchange", c.exchange())
		if !*unroutable {
			properties, err := propertiesOf(*pairs, headers)
			if err != nil {
				return Usage(err)
			}
			return explain(c, exchange, properties)
		}
		if len(c.Args) > 1 || len(headers)+len(*pairs) > 0 {
			return Usage(errors.New("--unroutable takes no key, headers or properties"))
		}
		return explainUnroutable(c, exchange.at("/unroutable?explain=true"))
	})
}

func explain(c *Call, exchange object, properties map[string]any) error {
	var answer json.RawMessage
	var way explanation
	err := c.request(http.MethodPost, exchange.at("/explain"), map[string]any{"routing_key": c.optional(1), "properties": properties}, &answer)
	err = cmp.Or(err, json.Unmarshal(answer, &way))
	if err != nil {
		return err
	}
	if c.JSON {
		err = output.JSON(c.Stdout, answer)
	} else {
		err = way.print(c.Stdout)
	}
	if err == nil && len(way.Queues) == 0 {
		return codedError{errors.New("the message would reach no queue"), exitUnroutable}
	}
	return err
}

func explainUnroutable(c *Call, list object) error {
	if c.JSON {
		return c.printAnswer(list)
	}
	var samples []struct {
		Timestamp   int64
		RoutingKey  string `json:"routing_key"`
		Headers     table
		Dropped     bool `json:"headers_dropped"`
		Explanation explanation
	}
	if err := c.request(http.MethodGet, list, nil, &samples); err != nil {
		return err
	}
	if len(samples) == 0 {
		return c.Report("no recent message to %s was unroutable", list.name)
	}
	for i, s := range samples {
		if i > 0 {
			fmt.Fprintln(c.Stdout)
		}
		headers := cell(s.Headers)
		if s.Dropped {
			headers = "too large to keep, so left out below"
		}
		fmt.Fprintf(c.Stdout, "== %s, key %q, headers %s; with today's bindings:\n", time.UnixMilli(s.Timestamp).Format(time.RFC3339), s.RoutingKey, headers)
		if err := s.Explanation.print(c.Stdout); err != nil {
			return err
		}
	}
	return nil
}

func (e *explanation) print(w io.Writer) error {
	for _, x := range e.Exchanges {
		fmt.Fprintf(w, "exchange %q (%s): %d matched, %d missed\n", x.Name, output.Line(x.Type), x.Matched, x.Missed)
		var rows [][]string
		for _, b := range x.Bindings {
			verdict := "miss"
			if b.Matched {
				verdict = "match"
			}
			rows = append(rows, []string{"  " + verdict, cell(b.RoutingKey), "-> " + b.DestinationType + " " + b.Destination, b.Reason})
		}
		if x.Alternate != nil {
			rows = append(rows, []string{"  alternate", "", "-> exchange " + x.Alternate.Name, x.Alternate.Reason})
		}
		if unlisted := x.Matched + x.Missed - len(x.Bindings); unlisted > 0 {
			rows = append(rows, []string{fmt.Sprintf("  and %d more", unlisted)})
		}
		if err := output.Table(w, nil, rows); err != nil {
			return err
		}
	}
	for _, note := range e.Notes {
		fmt.Fprintln(w, output.Line(note))
	}
	_, err := fmt.Fprintln(w, "queues reached:", output.Line(cmp.Or(strings.Join(e.Queues, ", "), "none")))
	return err
}
