package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/links"
)

const (
	// statisticsLag is how long RabbitMQ may take to describe a new connection.
	statisticsLag      = 7 * time.Second
	statisticsInterval = 250 * time.Millisecond
)

// Client is a connection of an application.
type Client struct {
	VHost    string `json:"vhost"`
	Name     string `json:"name"`
	Label    string `json:"user_provided_name,omitempty"`
	User     string `json:"user"`
	Protocol string `json:"protocol"`
}

func (c Client) String() string {
	address, _, _ := strings.Cut(c.Name, " -> ")
	return strings.TrimSpace(fmt.Sprintf("%s %s@%s", c.Label, c.User, address))
}

// isApplication is false for the migration's links, and for a broker's connections to itself.
func (c Client) isApplication() bool {
	isOurs := c.Label == links.MigrationConnection || strings.HasPrefix(c.User, userPrefix)
	return !isOurs && !strings.HasPrefix(c.Protocol, "Direct")
}

// readClients waits for the description of new connections if there are no others, since those may be links.
func readClients(ctx context.Context, read reader, vhosts []string) ([]Client, error) {
	isOther := func(c Client) bool { return !c.isApplication() || !slices.Contains(vhosts, c.VHost) }
	for began := time.Now(); ; {
		described, fresh, err := readConnections(ctx, read)
		if err != nil {
			return nil, err
		}
		described, fresh = slices.DeleteFunc(described, isOther), slices.DeleteFunc(fresh, isOther)
		if len(described) > 0 || len(fresh) == 0 || time.Since(began) > statisticsLag {
			return append(described, fresh...), nil
		}
		if err := pause(ctx, statisticsInterval); err != nil {
			return nil, err
		}
	}
}

// readConnections also gives those that RabbitMQ's statistics do not have yet. They lack a label and a protocol.
func readConnections(ctx context.Context, read reader) (described, fresh []Client, err error) {
	const path = "connections?columns=vhost,name,user_provided_name,user,protocol"
	if err := read(ctx, path+"&disable_stats=true", &fresh); err != nil {
		return nil, nil, err
	}
	if err := read(ctx, path, &described); err != nil {
		return nil, nil, err
	}
	known := map[string]bool{}
	for _, c := range described {
		known[c.Name] = true
	}
	return described, slices.DeleteFunc(fresh, func(c Client) bool { return known[c.Name] }), nil
}
