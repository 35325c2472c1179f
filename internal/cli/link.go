package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/links"
)

var linkListing = listing{"federation-links", "federation-links/%s", "vhost exchange queue upstream status node rate backlog last_error"}

func linkCommand() *cobra.Command {
	list := linkListing.command("link", "list")
	list.Short = "List links, with their state, rate and backlog"
	return plural("links", Group("link", "Federate exchanges from other brokers",
		addLinkCommand(), list, restartLinkCommand(), deleteLinkCommand(), linkBufferCommand(),
		Group("upstream", "List, set and delete the upstreams that policies name",
			listParametersCommand(links.UpstreamComponent, "upstreams", "link upstream"),
			setParameterCommand(links.UpstreamComponent, "upstream", `  warren link upstream set paris uri=amqps://link:secret@paris.example.com max-hops=2`),
			deleteParameterCommand(links.UpstreamComponent, "upstream", "link upstream")),
		Group("upstream-set", "List, set and delete sets of upstreams",
			listParametersCommand(links.SetComponent, "upstream sets", "link upstream-set"),
			setUpstreamSetCommand(), deleteParameterCommand(links.SetComponent, "upstream set", "link upstream-set"))))
}

// linkName is that of the policy and the upstream set which "link add" gives an exchange.
func linkName(exchange string) string { return "link-" + exchange }

type setMember = map[string]any

func addLinkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add EXCHANGE URL [NAME=VALUE]...",
		Short: "Link an exchange to another broker's",
		Long: "Have an exchange receive what is published to its namesake at another broker, and wait until it does.\n\n" +
			"URL may list several nodes of one cluster, with commas between them, or be - to read it from standard input. " +
			"Each NAME=VALUE is a setting of the upstream. The command sets an upstream, and an upstream set and a policy called link-EXCHANGE.",
		Example: `  warren link add orders amqp://link:secret@paris.example.com
  warren link add orders amqps://link:secret@oslo.example.com/shop exchange=sales max-hops=2`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("exchanges")),
	}
	name := cmd.Flags().String("upstream", "", "`name` of the upstream (default: EXCHANGE@HOST:PORT/VHOST)")
	wait := cmd.Flags().Duration("wait", 30*time.Second, "how long to wait for the link to run; 0 does not wait")
	return Command(InVHost(cmd), func(c *Call) error {
		exchange := c.Args[0]
		value, first, err := c.upstreamValue(c.Args[1], c.Args[2:])
		if err != nil {
			return err
		}
		upstream := cmp.Or(*name, exchange+"@"+first.Addr+"/"+strings.TrimPrefix(first.VHost, "/"))
		if err := c.addLink(exchange, upstream, value); err != nil {
			return err
		}
		if err := c.awaitLink(exchange, upstream, *wait); err != nil {
			return err
		}
		return c.Report("linked exchange %q in vhost %q to %s, as upstream %q", exchange, c.VHost, first.Shown, upstream)
	})
}

func (c *Call) upstreamValue(urls string, pairs []string) (value map[string]any, first links.URI, err error) {
	if urls == "-" {
		input, err := c.readInput(urls, 64<<10)
		if err != nil {
			return nil, first, err
		}
		urls = strings.TrimSpace(strings.TrimPrefix(string(input), "\ufeff"))
	}
	uris := splitURIs(urls)
	first, err = links.ParseURI(uris[0], c.VHost)
	if err != nil {
		return nil, first, Usage(fmt.Errorf("URL %w", err))
	}
	settings, err := tableOf(pairs)
	value = map[string]any{"uri": uris}
	for key, setting := range settings {
		value[key] = setting
	}
	return value, first, err
}

func (c *Call) addLink(exchange, upstream string, value map[string]any) error {
	var current struct {
		Policy   string
		Internal bool
	}
	if err := c.request(http.MethodGet, c.object("exchanges", "exchange", exchange), nil, &current); err != nil {
		return err
	}
	name := linkName(exchange)
	switch {
	case current.Internal || exchange == defaultExchange:
		return Usage(errors.New("neither the default exchange nor an internal one can be linked"))
	case current.Policy != "" && current.Policy != name:
		return fmt.Errorf(`exchange %q follows policy %q and can follow only one: use "warren link upstream set", and add federation-upstream to that policy`, exchange, current.Policy)
	}
	members, err := c.linkedUpstreams(exchange)
	if err != nil && !isNotFound(err) {
		return err
	}
	if !slices.ContainsFunc(members, func(m setMember) bool { return m["upstream"] == upstream }) {
		members = append(members, setMember{"upstream": upstream})
	}
	if err := c.putParameter(links.UpstreamComponent, upstream, value); err != nil {
		return err
	}
	if err := c.putParameter(links.SetComponent, name, members); err != nil {
		return err
	}
	return c.request(http.MethodPut, c.object("policies", "policy", name), map[string]any{
		"pattern": "^" + regexp.QuoteMeta(exchange) + "$", "apply-to": "exchanges", "definition": map[string]string{links.SetComponent: name},
	}, nil)
}

func (c *Call) linkedUpstreams(exchange string) ([]setMember, error) {
	var set struct{ Value []setMember }
	made := object{c.parameter(links.SetComponent, "", linkName(exchange)).path, fmt.Sprintf(`link that "warren link add" made for exchange %q in vhost %q`, exchange, c.VHost)}
	err := c.request(http.MethodGet, made, nil, &set)
	return set.Value, err
}

type linkStatus struct{ ID, Exchange, Upstream, Status, Error string }

// linksOf gives those of all upstreams if it is given none.
func (c *Call) linksOf(exchange, upstream string) (found []linkStatus, err error) {
	err = c.request(http.MethodGet, object{client.Path("federation-links", c.VHost), fmt.Sprintf("vhost %q", c.VHost)}, nil, &found)
	return slices.DeleteFunc(found, func(l linkStatus) bool { return l.Exchange != exchange || upstream != "" && l.Upstream != upstream }), err
}

func (c *Call) awaitLink(exchange, upstream string, wait time.Duration) error {
	for deadline := time.Now().Add(wait); wait > 0; {
		found, err := c.linksOf(exchange, upstream)
		switch {
		case err != nil:
			return err
		case len(found) > 0 && found[0].Status == links.Running:
			return nil
		case len(found) > 0 && found[0].Status == links.Failing:
			return fmt.Errorf("the link is set and will be retried, but does not run yet: %s", found[0].Error)
		case time.Now().After(deadline):
			return fmt.Errorf(`the link is set, but has not started in %v: see "warren link list"`, wait)
		}
		time.Sleep(50 * time.Millisecond)
	}
	return nil
}

func restartLinkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "restart EXCHANGE [UPSTREAM]",
		Short:             "Reconnect an exchange's links, keeping their backlog",
		Example:           `  warren link restart orders`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("exchanges")),
	}
	return Command(InVHost(cmd), func(c *Call) error {
		found, err := c.linksOf(c.Args[0], c.optional(1))
		if err != nil {
			return err
		}
		name := fmt.Sprintf("link of exchange %q in vhost %q", c.Args[0], c.VHost)
		if len(found) == 0 {
			return &client.Error{Status: http.StatusNotFound, Reason: "no such " + name}
		}
		for _, l := range found {
			if err := c.request(http.MethodDelete, object{client.Path("federation-links", "vhost", c.VHost, l.ID, "any", "restart"), name}, nil, nil); err != nil {
				return err
			}
		}
		return c.Report("restarted each %s", name)
	})
}

func deleteLinkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete EXCHANGE [UPSTREAM]",
		Short:             `Undo "link add", and keep any backlog upstream`,
		Example:           `  warren link delete orders`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("exchanges")),
	}
	return Command(Destructive(InVHost(cmd)), func(c *Call) error {
		exchange, only := c.Args[0], c.optional(1)
		members, err := c.linkedUpstreams(exchange)
		if err != nil {
			return err
		}
		kept := slices.DeleteFunc(slices.Clone(members), func(m setMember) bool { return only == "" || m["upstream"] == only })
		if only != "" && len(kept) == len(members) {
			return &client.Error{Status: http.StatusNotFound, Reason: fmt.Sprintf("exchange %q has no link to upstream %q", exchange, only)}
		}
		if err := c.Confirm("Delete %d of the links of exchange %q in vhost %q?", len(members)-len(kept), exchange, c.VHost); err != nil {
			return err
		}
		if err := c.keepLinks(exchange, members, kept); err != nil {
			return err
		}
		return c.Report("unlinked exchange %q in vhost %q", exchange, c.VHost)
	})
}

// keepLinks leaves alone an upstream whose name the user chose, for others may use it.
func (c *Call) keepLinks(exchange string, members, kept []setMember) error {
	var doomed []object
	for _, m := range members {
		name, _ := m["upstream"].(string)
		if strings.HasPrefix(name, exchange+"@") && !slices.ContainsFunc(kept, func(k setMember) bool { return k["upstream"] == name }) {
			doomed = append(doomed, c.parameter(links.UpstreamComponent, "upstream", name))
		}
	}
	if len(kept) == 0 {
		doomed = append(doomed, c.object("policies", "policy", linkName(exchange)), c.parameter(links.SetComponent, "upstream set", linkName(exchange)))
	} else if err := c.putParameter(links.SetComponent, linkName(exchange), kept); err != nil {
		return err
	}
	for _, o := range doomed {
		if err := c.request(http.MethodDelete, o, nil, nil); err != nil && !isNotFound(err) {
			return err
		}
	}
	return nil
}
