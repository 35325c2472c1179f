package cli

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/client"
)

const maxStoredBytes = "max-stored-bytes"

// limited is a kind of object that can have limits.
type limited struct {
	kind    string
	limits  []string
	columns string // of its list
	example string // a limit, with a value
}

var (
	limitedVHosts = limited{
		"vhost", []string{"max-connections", "max-queues", maxStoredBytes, "max-publish-rate"},
		"name stored=stored_bytes published/s=message_stats.publish_details.rate limits blocked=limits_reached", "max-stored-bytes 20GiB",
	}
	limitedUsers = limited{"user", []string{"max-connections", "max-channels"}, "name limits", "max-connections 100"}
)

func (l limited) listCommand() *cobra.Command {
	return Command(&cobra.Command{
		Use:     "limits",
		Short:   fmt.Sprintf("List the limits of each %s", l.kind),
		Example: fmt.Sprintf("  warren %s limits", l.kind),
		Args:    asInUse,
	}, func(c *Call) error {
		list, columns := object{l.kind + "s", "list of " + l.kind + "s"}, strings.Fields(l.columns)
		if !c.JSON {
			return c.printList(list, columns)
		}
		for i, column := range columns {
			columns[i] = column[strings.Index(column, "=")+1:]
		}
		return c.printAnswer(list.at("?columns=" + strings.Join(columns, ",")))
	})
}

func (l limited) setCommand() *cobra.Command {
	short := fmt.Sprintf("Set a limit on a %s", l.kind)
	return Command(&cobra.Command{
		Use:               fmt.Sprintf("set-limit %s LIMIT VALUE", strings.ToUpper(l.kind)),
		Short:             short,
		Long:              fmt.Sprintf("%s. The limits are %s.", short, strings.Join(l.limits, ", ")),
		Example:           fmt.Sprintf("  warren %s set-limit shop %s", l.kind, l.example),
		Args:              asInUse,
		ValidArgsFunction: Positions(Names(l.kind+"s"), choices(l.limits...)),
	}, func(c *Call) error {
		limit, err := l.limitOf(c)
		if err != nil {
			return err
		}
		value, err := parseLimit(c.Args[1], c.Args[2])
		if err != nil {
			return err
		}
		return c.change("set", http.MethodPut, limit, map[string]uint64{"value": value})
	})
}

func (l limited) clearCommand() *cobra.Command {
	return Command(&cobra.Command{
		Use:               fmt.Sprintf("clear-limit %s LIMIT", strings.ToUpper(l.kind)),
		Short:             fmt.Sprintf("Remove a limit from a %s", l.kind),
		Example:           fmt.Sprintf("  warren %s clear-limit shop max-connections", l.kind),
		Args:              asInUse,
		ValidArgsFunction: Positions(Names(l.kind+"s"), choices(l.limits...)),
	}, func(c *Call) error {
		limit, err := l.limitOf(c)
		if err != nil {
			return err
		}
		return c.change("cleared", http.MethodDelete, limit, nil)
	})
}

// limitOf is the limit that a call's first two arguments name.
func (l limited) limitOf(c *Call) (object, error) {
	owner, limit := global(l.kind+"s", l.kind, c.Args[0]), c.Args[1]
	if !slices.Contains(l.limits, limit) {
		return object{}, Usage(fmt.Errorf("a %s has no limit %q: use one of %s", l.kind, limit, strings.Join(l.limits, ", ")))
	}
	err := c.request(http.MethodGet, owner, nil, nil)
	return object{client.Path(l.kind+"-limits", c.Args[0], limit), limit + " of " + owner.name}, err
}

func parseLimit(limit, text string) (uint64, error) {
	if limit != maxStoredBytes {
		value, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return 0, Usage(fmt.Errorf("%s must be a whole number, not %q", limit, text))
		}
		return value, nil
	}
	value, err := humanize.ParseBytes(text)
	if err != nil || value > math.MaxInt64 {
		return 0, Usage(fmt.Errorf("%s must be a size such as 20GiB, not %q", limit, text))
	}
	return value, nil
}
