package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

// atVersion is a cluster with a machine version in force.
type atVersion struct {
	*users
	version uint32
}

func (s atVersion) Query(read func(command.View)) { read(s) }
func (s atVersion) Cluster() command.ClusterInfo {
	return command.ClusterInfo{MachineVersion: s.version}
}

// outside takes the token "e30.good.token" and the password "company", unless it is down.
type outside struct{ down bool }

func (o outside) CheckToken(_ context.Context, token string) (Identity, error) {
	return o.answer(OAuth, token == "e30.good.token")
}

func (o outside) CheckPassword(_ context.Context, _, password string) (Identity, error) {
	return o.answer(LDAP, password == "company")
}

func (o outside) answer(source Source, good bool) (Identity, error) {
	if o.down {
		return Identity{}, errors.New("secret-host is down")
	}
	if !good {
		return Identity{}, Refuse("%s says no", source)
	}
	return NewOutsider(source, "admin", nil, nil)
}

func TestALoginThatTimesOutInTheQueueOfHashesSaysSo(t *testing.T) {
	a, state := setUp(Options{})
	state.put(t, a, "ann", "secret")
	if err := a.hashes.enter(t.Context(), remote); err != nil {
		t.Fatal(err)
	}
	defer a.hashes.leave()
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := a.Identify(ctx, "ann", "secret", remote); !errors.Is(err, ErrBusy) {
		t.Errorf("got %v", err)
	}
}

func TestTheOrderOfSources(t *testing.T) {
	for _, c := range []struct {
		order          []Source
		down           bool
		version        uint32
		user, password string
		asked, outcome string
	}{
		{nil, false, 2, "admin", "local", "[internal]", "internal [administrator]"},
		{nil, true, 2, "admin", "local", "[internal]", "internal [administrator]"},
		{nil, false, 2, "admin", "company", "[internal ldap]", "ldap []"},
		{nil, false, 2, "ann", "company", "[ldap]", "ldap []"},
		{nil, false, 2, "ann", "wrong", "[ldap internal]", "wrong user name or password"},
		{nil, true, 2, "ann", "company", "[ldap internal]", "ldap is not available"},
		{nil, false, 2, "admin", "e30.good.token", "[oauth]", "oauth []"},
		{nil, false, 2, "admin", "eye.of.newt", "[internal ldap]", "wrong user name or password"},
		{nil, false, 2, "admin", "ewok.village.7", "[internal ldap]", "wrong user name or password"},
		{nil, false, 2, "admin", "e30.bad.token", "[oauth]", "oauth says no"},
		{[]Source{LDAP, Internal, OAuth}, true, 2, "admin", "local", "[ldap internal]", "internal [administrator]"},
		{[]Source{LDAP, Internal, OAuth}, false, 2, "admin", "e30.good.token", "[internal oauth]", "oauth []"},
		{[]Source{LDAP}, false, 2, "admin", "local", "[ldap]", "wrong user name or password"},
		{[]Source{OAuth}, false, 2, "admin", "local", "[]", "only access tokens"},
		{nil, false, 1, "", "e30.good.token", "[oauth]", "finish the upgrade"},
		{nil, false, 1, "ann", "company", "[ldap]", "finish the upgrade"},
		{nil, false, 1, "admin", "local", "[internal]", "internal [administrator]"},
	} {
		options := Options{Iterations: 1000, Order: c.order, Tokens: outside{c.down}, Directory: outside{c.down}}
		admin, err := FirstUser("admin", "local", options)
		if err != nil {
			t.Fatal(err)
		}
		a := New(atVersion{&users{byName: map[string]command.User{"admin": admin}}, c.version}, options)
		who, attempts, err := a.Explain(t.Context(), c.user, c.password, remote)
		var asked []Source
		for _, attempt := range attempts {
			asked = append(asked, attempt.Source)
		}
		outcome := fmt.Sprintf("%s %v", who.Source, who.Tags)
		if err != nil {
			outcome = err.Error()
		}
		if fmt.Sprint(asked) != c.asked || !strings.Contains(outcome, c.outcome) || strings.Contains(outcome, "secret-host") {
			t.Errorf("%+v: asked %v, with the outcome %q", c, asked, outcome)
		}
	}
}
