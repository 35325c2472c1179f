package cli

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/amqp/amqpclient"
)

// amqpTarget is the broker that --amqp-url or WARREN_AMQP_URL names, or else the
// node of the HTTP API. --url outranks the variable, as every flag does.
func (c *Call) amqpTarget() (amqpclient.Target, error) {
	flags := c.cmd.Flags()
	if flags.Changed("amqp-url") {
		return c.targetAt(flags.Lookup("amqp-url").Value.String())
	}
	if urls := strings.Fields(os.Getenv("WARREN_AMQP_URL")); len(urls) > 0 && !flags.Changed("url") {
		return c.targetAt(urls[0])
	}
	return c.targetBesideAPI()
}

// targetAt fills in the login and the vhost, where the URL has none.
func (c *Call) targetAt(text string) (amqpclient.Target, error) {
	target, err := amqpclient.ParseURL(text, c.API.TLS)
	if err != nil {
		return target, Usage(err)
	}
	given, _ := url.Parse(strings.TrimSpace(text)) // ParseURL has read it
	if given.User == nil || c.cmd.Flags().Changed("user") || c.cmd.Flags().Changed("token-file") {
		target.User, target.Password = c.API.User, c.API.Password
	}
	if len(given.Path) <= 1 || c.cmd.Flags().Changed("vhost") {
		target.VHost = c.VHost
	}
	return target, nil
}

// targetBesideAPI asks the node for its AMQP port. Behind a proxy or a port
// mapping that port may be another broker's, so there it refuses to guess.
func (c *Call) targetBesideAPI() (target amqpclient.Target, err error) {
	var overview struct {
		Cluster   string `json:"cluster_name"`
		Node      string
		Listeners []struct {
			Node, Protocol string
			Port           int
		}
	}
	if err := c.API.Get(c, "overview", &overview); err != nil {
		return target, fmt.Errorf("ask for the AMQP port, as --amqp-url is not set: %w", err)
	}
	ports := map[string]string{}
	for _, l := range overview.Listeners {
		if l.Node == overview.Node {
			ports[l.Protocol] = strconv.Itoa(l.Port)
		}
	}
	target = amqpclient.Target{VHost: c.VHost, User: c.API.User, Password: c.API.Password, Cluster: overview.Cluster}
	port := ports["amqp"]
	if c.API.URL.Scheme == "https" {
		port, target.TLS = ports["amqp/ssl"], c.API.TLS
	}
	if port == "" || ports[c.API.URL.Scheme] != c.API.URL.Port() {
		return target, Usage(errors.New("set --amqp-url or WARREN_AMQP_URL: the node's AMQP port is known only to monitoring users who reach it directly"))
	}
	target.Addr = net.JoinHostPort(c.API.URL.Hostname(), port)
	return target, nil
}
