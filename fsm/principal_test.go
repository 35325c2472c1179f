package fsm

import (
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// reopenAs replaces the client's connection by one under the name of the stored user guest.
func (c *client) reopenAs(p command.Principal) {
	c.buffer.AddNoWait(0, command.CloseConnection{})
	c.buffer.AddNoWait(0, command.OpenConnection{Peer: command.Peer{User: "guest", VHost: "/"}, Principal: &p})
	c.must(command.OpenChannel{Number: 1})
	c.restore(c.Snapshot())
}

func TestAPrincipalHasItsGrantsAndNoMore(t *testing.T) {
	grants := []command.Grant{
		{Access: command.Configure, Name: "^mine$"},
		{Access: command.Write, Name: `^amq\.topic$`, RoutingKey: "^a$"},
		{Access: command.Write, Name: `^amq\.topic$`, RoutingKey: "^b$"},
	}
	publish := func(key string) func(*client) *amqp.Error {
		return func(c *client) *amqp.Error { c.send("amq.topic", key, nil); return c.do() }
	}
	for name, test := range map[string]struct {
		act     func(*client) *amqp.Error
		allowed bool
	}{
		"its own queue":       {func(c *client) *amqp.Error { return c.do(declare("mine", nil)) }, true},
		"another queue":       {func(c *client) *amqp.Error { return c.do(declare("theirs", nil)) }, false},
		"another access":      {func(c *client) *amqp.Error { return c.do(declare("mine", nil), command.Get{Queue: "mine"}) }, false},
		"the second grant":    {publish("b"), true},
		"another routing key": {publish("c"), false},
	} {
		c := newClient(t, command.DefaultLimits())
		c.reopenAs(command.Principal{Grants: grants})
		if err := test.act(c); (err == nil) != test.allowed || err != nil && err.Code != amqp.AccessRefused {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAPrincipalsConnectionEndsUnlessItIsRenewed(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(declare("q", nil))
	reader := command.Principal{Grants: []command.Grant{{Access: command.Read, Name: ".*"}}, ExpiresAt: c.now + 100}
	c.reopenAs(reader)
	reader.ExpiresAt += 100
	c.must(command.Consume{Queue: "q", Tag: "c"}, command.RenewPrincipal(reader))
	c.restore(c.Snapshot())
	c.wait(199)
	if got := c.View().Cluster().Consumers; got != 1 {
		t.Fatalf("%d consumers before the expiry", got)
	}
	c.wait(1)
	if got := c.View().Cluster(); got.Consumers+got.Connections != 0 {
		t.Fatalf("%d consumers and %d connections after the expiry", got.Consumers, got.Connections)
	}
}

func TestAStoredUserCannotRenewItselfIntoMoreRights(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	if err := c.do(command.RenewPrincipal{}); err == nil || err.Code != amqp.NotAllowed {
		t.Fatal(err)
	}
}

func TestTheOnlyAdministratorStays(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	administrator := func(name string) command.PutUser {
		return command.PutUser{User: command.User{Name: name, Tags: []string{administratorTag}}}
	}
	c.must(administrator("a"))
	for _, change := range []command.Command{command.DeleteUser{Name: "a"}, command.PutUser{User: command.User{Name: "a"}}} {
		if c.do(change) == nil {
			t.Errorf("%T was accepted", change)
		}
	}
	c.must(administrator("b"), command.DeleteUser{Name: "a"})
}
