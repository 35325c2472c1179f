package auth

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

var (
	loopback = netip.MustParseAddr("127.0.0.1")
	remote   = netip.MustParseAddr("192.0.2.1")
)

type users struct {
	command.Querier
	command.View
	byName     map[string]command.User
	catchUpErr error
}

func (u *users) CatchUp(context.Context) error { return u.catchUpErr }
func (u *users) Query(read func(command.View)) { read(u) }
func (u *users) User(name string) (command.UserInfo, bool) {
	user, ok := u.byName[name]
	return command.UserInfo{User: user}, ok
}

func setUp(o Options) (*Authenticator, *users) {
	state := &users{byName: map[string]command.User{}}
	o.Iterations = 10
	return New(state, o), state
}

func (u *users) put(t *testing.T, a *Authenticator, name, password string) {
	t.Helper()
	hash, algorithm, err := a.Hash(t.Context(), password)
	if err != nil {
		t.Fatal(err)
	}
	u.byName[name] = command.User{Name: name, PasswordHash: hash, HashingAlgorithm: algorithm}
}

func refused(err error) bool {
	e, ok := errors.AsType[*amqp.Error](err)
	return ok && e.Code == amqp.AccessRefused
}

func TestHashesMadeElsewhere(t *testing.T) {
	// Made with Python's hashlib.
	for algorithm, encoded := range map[string]string{
		"":           "kI3GCiXVV0H7O/jK4A2rWevwCKSH5M+4KiixDCC1usDOQw07",
		RabbitSHA256: "kI3GCiXVV0H7O/jK4A2rWevwCKSH5M+4KiixDCC1usDOQw07",
		RabbitSHA512: "kI3GCtZvs2o6EwhVnpW735Z7UW4EVy+ZtqMJVxVPY0EVX39IF0KlNVgemrw+q7aPpAvs2Gjc238ZAxGb8i27v6RvD5E=",
		RabbitMD5:    "kI3GCtSDjqxvGhFO2cQZSojbEaQ=",
		PBKDF2:       "AQAAADIAAQIDBAUGBwgJCgsMDQ4Pzj5xzZ5LP8inEi2Vb79IAS/+8tqLUFycotgt/+DMMyk=",
	} {
		hash, _ := base64.StdEncoding.DecodeString(encoded)
		a, state := setUp(Options{})
		state.byName["ann"] = command.User{PasswordHash: hash, HashingAlgorithm: algorithm}
		if err := errors.Join(CheckHash(hash, algorithm), a.Password(t.Context(), "ann", "sésame", remote)); err != nil {
			t.Errorf("%q: %v", algorithm, err)
		}
		if err := a.Password(t.Context(), "ann", "sesame", remote); !refused(err) {
			t.Errorf("%q with a wrong password: %v", algorithm, err)
		}
		if CheckHash(hash[1:], algorithm) == nil {
			t.Errorf("%q: a short hash passed", algorithm)
		}
	}
}

func TestCheckHashRefusesWhatCannotBeChecked(t *testing.T) {
	costly, _ := newPBKDF2(1, "x")
	newer := slices.Clone(costly)
	costly[1], newer[0] = 0xff, 2
	if CheckHash(costly, PBKDF2) == nil || CheckHash(newer, PBKDF2) == nil || CheckHash(nil, "bcrypt") == nil {
		t.Error("a bad hash passed")
	}
}

func TestEveryRefusalCostsOneSlowHash(t *testing.T) {
	a, state := setUp(Options{})
	fast, _ := setUp(Options{Algorithm: RabbitSHA256})
	state.put(t, a, "slow", "right")
	state.put(t, fast, "fast", "right")
	state.put(t, a, "blank", "")
	state.byName["none"] = command.User{}
	state.byName["damaged"] = command.User{PasswordHash: []byte{1}, HashingAlgorithm: PBKDF2}
	for _, name := range []string{"slow", "fast", "blank", "none", "damaged", "unknown"} {
		for _, password := range []string{"wrong", "wrong", ""} {
			before := a.verifier.slowHashes.Load()
			err := a.Password(t.Context(), name, password, remote)
			if cost := a.verifier.slowHashes.Load() - before; !refused(err) || cost != 1 {
				t.Errorf("%s/%q: %v after %d slow hashes", name, password, err, cost)
			}
		}
	}
}

func TestABurstOfOneLoginCostsOneSlowHash(t *testing.T) {
	a, state := setUp(Options{})
	state.put(t, a, "ann", "old")
	var group sync.WaitGroup
	for range 5000 {
		group.Go(func() {
			if err := a.Password(t.Context(), "ann", "old", remote); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if n := a.verifier.slowHashes.Load(); n != 1 {
		t.Errorf("%d slow hashes", n)
	}
	state.put(t, a, "ann", "new")
	if err := a.Password(t.Context(), "ann", "old", remote); !refused(err) {
		t.Errorf("the replaced password: %v", err)
	}
}

func TestGuestIsForLoopback(t *testing.T) {
	a, state := setUp(Options{})
	state.byName[Guest], _ = FirstUser(Guest, Guest, Options{})
	for peer, allowed := range map[string]bool{"127.0.0.1": true, "::1": true, "::ffff:127.0.0.1": true, "192.0.2.1": false} {
		if err := a.Password(t.Context(), Guest, Guest, netip.MustParseAddr(peer)); refused(err) == allowed {
			t.Errorf("from %s: %v", peer, err)
		}
	}
}

func TestAStaleReplicaGivesNoVerdict(t *testing.T) {
	a, state := setUp(Options{})
	state.put(t, a, "ann", "right")
	state.catchUpErr = command.ErrUnavailable
	if err := a.Password(t.Context(), "ann", "right", loopback); !errors.Is(err, command.ErrUnavailable) {
		t.Error(err)
	}
}

func TestCertificateNamesItsUser(t *testing.T) {
	subject := pkix.Name{CommonName: "billing", Organization: []string{"Shop"}}
	raw, _ := asn1.Marshal(subject.ToRDNSequence())
	certificate := &x509.Certificate{Subject: subject, RawSubject: raw, DNSNames: []string{"billing.test"}}
	for from, want := range map[NameFrom]string{"": "CN=billing,O=Shop", CommonName: "billing", DNSName: "billing.test"} {
		a, state := setUp(Options{NameFrom: from})
		if _, err := a.Certificate(t.Context(), certificate, remote); !refused(err) {
			t.Errorf("%q without the user: %v", from, err)
		}
		state.byName[want] = command.User{}
		if got, err := a.Certificate(t.Context(), certificate, remote); got != want {
			t.Errorf("%q: got %q, %v", from, got, err)
		}
	}
}

func TestAFloodDelaysAnotherAddressByOneTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newHashQueue()
		_ = q.enter(t.Context(), remote)
		var order []netip.Addr
		for _, peer := range append(slices.Repeat([]netip.Addr{remote}, maxWaitingByOrigin), loopback) {
			go func() {
				if q.enter(t.Context(), peer) == nil {
					order = append(order, peer)
					q.leave()
				}
			}()
			synctest.Wait()
		}
		if _, err := q.join(originOf(remote)); !errors.Is(err, ErrBusy) {
			t.Errorf("past the limit: %v", err)
		}
		q.leave()
		synctest.Wait()
		if len(order) != maxWaitingByOrigin+1 || order[1] != loopback {
			t.Errorf("%d entered, the other address as number %d", len(order), slices.Index(order, loopback))
		}
	})
}

func TestTheWaitIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newHashQueue()
		_ = q.enter(t.Context(), remote)
		if err := q.enter(t.Context(), remote); !errors.Is(err, ErrBusy) {
			t.Fatal(err)
		}
		q.leave()
		if err := q.enter(t.Context(), remote); err != nil {
			t.Fatal(err)
		}
	})
}
