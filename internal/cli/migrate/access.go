package migrate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/links"
)

// The links of each vhost get a user at RabbitMQ. It may publish under any
// user_id, which the way back needs, and Warren need not store an administrator's password.
const userPrefix = "warren-migration-"

func linkUser(vhost string) string { return userPrefix + links.Link{Key: vhost}.ID() }

var fullPermission = map[string]string{"configure": ".*", "write": ".*", "read": ".*"}

// CheckAMQP tells whether text can be the value of --from-amqp.
func CheckAMQP(text string) error {
	uri, err := links.ParseURI(text, "/")
	if err == nil && uri.Local() {
		return errors.New("must name RabbitMQ's host, as in amqp://rabbit.example")
	}
	return err
}

// listenerURI guesses that the nodes reach RabbitMQ's host by the name that we do.
func (m *Migration) listenerURI() string {
	scheme, port := "amqp", 5672
	for _, l := range m.overview.Listeners {
		if l.Protocol == "amqp" {
			scheme, port = "amqp", l.Port
			break
		}
		if l.Protocol == "amqp/ssl" {
			scheme, port = "amqps", l.Port
		}
	}
	login := url.UserPassword(m.Rabbit.User, m.Rabbit.Password)
	return (&url.URL{Scheme: scheme, User: login, Host: net.JoinHostPort(m.Rabbit.URL.Hostname(), strconv.Itoa(port))}).String()
}

// admitLinks gives the URI by which the links of a vhost log in, and makes their user.
func (m *Migration) admitLinks(ctx context.Context, vhost string) (string, error) {
	// Both URIs were checked when they were given.
	uri, _ := url.Parse(cmp.Or(strings.TrimSpace(m.AMQP), m.states[vhost].URI, m.listenerURI()))
	earlier, _ := url.Parse(m.states[vhost].URI)
	uri.Path, uri.RawPath = "/"+vhost, "/"+url.PathEscape(vhost)
	user := linkUser(vhost)
	keptBefore := earlier.Host != "" && earlier.User.Username() != user
	if m.KeepLogin || keptBefore || strings.EqualFold(uri.Query().Get("auth_mechanism"), "external") {
		return uri.String(), nil
	}
	password, found := earlier.User.Password()
	if !found {
		password = rand.Text()
	}
	if err := m.askRabbit(ctx, http.MethodPut, client.Path("users", user), map[string]string{"password": password, "tags": "impersonator"}, nil); err != nil {
		return "", err
	}
	uri.User = url.UserPassword(user, password)
	return uri.String(), m.askRabbit(ctx, http.MethodPut, client.Path("permissions", vhost, user), fullPermission, nil)
}

// clearRabbit deletes what the links of a vhost have made there, and their user.
func (m *Migration) clearRabbit(ctx context.Context, vhost string) error {
	err := m.askRabbit(ctx, http.MethodDelete, client.Path("users", linkUser(vhost)), nil, nil)
	if err != nil && !isNotFound(err) {
		return err
	}
	var doomed []string
	for _, kind := range []string{"exchanges", "queues"} {
		var all []struct{ Name string }
		if err := m.askRabbit(ctx, http.MethodGet, client.Path(kind, vhost)+"?columns=name", nil, &all); err != nil {
			return err
		}
		for _, object := range all {
			if strings.HasPrefix(object.Name, links.MigrationPrefix) {
				doomed = append(doomed, client.Path(kind, vhost, object.Name))
			}
		}
	}
	return deleteAll(ctx, m.Rabbit, vhost, doomed)
}

// deleteAll lends the administrator a permission in the vhost, if they have none.
// A login by OAuth or LDAP gets no loan, which would go to the stored user of its name.
func deleteAll(ctx context.Context, broker *client.Client, vhost string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	var login struct{ Source string } // empty for a stored user
	if err := broker.Get(ctx, "whoami", &login); err != nil {
		return fmt.Errorf("clear up at %s: %w", broker.URL, err)
	}
	permission := client.Path("permissions", vhost, broker.User)
	if login.Source == "" && isNotFound(broker.Get(ctx, permission, nil)) {
		if err := broker.Do(ctx, http.MethodPut, permission, fullPermission, nil); err != nil {
			return err
		}
		paths = append(paths, permission)
	}
	for _, path := range paths {
		if err := broker.Do(ctx, http.MethodDelete, path, nil, nil); err != nil && !isNotFound(err) {
			return fmt.Errorf("clear up at %s: %w", broker.URL, err)
		}
	}
	return nil
}
