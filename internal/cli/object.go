package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/warren-broker/warren/internal/cli/client"
)

// object is something in the broker: its path in the API, and its name in a sentence.
type object struct{ path, name string }

// global is an object that belongs to no vhost.
func global(list, kind, name string) object {
	return object{client.Path(list, name), fmt.Sprintf("%s %q", kind, name)}
}

func (c *Call) object(list, kind, name string) object {
	return object{client.Path(list, c.VHost, name), fmt.Sprintf("%s %q in vhost %q", kind, name, c.VHost)}
}

// at is the object with more of a path or a query.
func (o object) at(suffix string) object { return object{o.path + suffix, o.name} }

// request names the object where the API only says that something is missing.
func (c *Call) request(method string, o object, in, out any) error {
	err := c.API.Do(c, method, o.path, in, out)
	switch answer, ok := errors.AsType[*client.Error](err); {
	case ok && answer.Unnamed:
		answer.Reason = "no " + o.name
	case ok && answer.Reason == client.NoVHost:
		answer.Reason = fmt.Sprintf("no vhost %q", c.VHost)
	}
	return err
}

// change makes a request, and reports it with a verb in the past tense.
func (c *Call) change(done, method string, o object, in any) error {
	if err := c.request(method, o, in, nil); err != nil {
		return err
	}
	return c.Report("%s %s", done, o.name)
}

// put tells a missing vhost from the object, which need not exist yet.
func (c *Call) put(done string, o object, in any) error {
	if err := c.request(http.MethodPut, object{o.path, fmt.Sprintf("vhost %q", c.VHost)}, in, nil); err != nil {
		return err
	}
	return c.Report("%s %s", done, o.name)
}

// remove asks first. along names what goes with the object.
func (c *Call) remove(o object, along string) error {
	if err := c.Confirm("Delete %s%s?", o.name, along); err != nil {
		return err
	}
	return c.change("deleted", http.MethodDelete, o, nil)
}

func isNotFound(err error) bool { return err != nil && exitCode(err) == exitNotFound }
