package oauth

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"
)

const (
	// refreshEvery bounds how long a key counts after the provider has withdrawn it.
	refreshEvery = 5 * time.Minute

	// Tokens that no known key has signed may cause fetchBurst fetches at once, and then one each fetchEvery.
	fetchBurst = 3
	fetchEvery = 10 * time.Second
)

// keyCache keeps the last keys that could be loaded. The key set of go-oidc
// would fetch for every bad token, and never drop a withdrawn key otherwise.
type keyCache struct {
	load    func(context.Context) ([]jose.JSONWebKey, error)
	logger  *slog.Logger
	loading singleflight.Group

	mu        sync.Mutex
	known     []jose.JSONWebKey
	failure   error     // of the last load
	paidUntil time.Time // when the fetches that tokens have caused are all earned
}

// Run keeps the keys current until ctx ends.
func (p *Provider) Run(ctx context.Context) {
	for {
		pause := refreshEvery
		if _, err := p.keys.refresh(ctx, func() bool { return true }); err != nil {
			pause = fetchEvery
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (c *keyCache) current() ([]jose.JSONWebKey, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known, c.failure
}

// lookAgain is for a token that the current keys do not verify.
func (c *keyCache) lookAgain(ctx context.Context) ([]jose.JSONWebKey, error) {
	return c.refresh(context.WithoutCancel(ctx), c.spendFetch) // others may share the fetch
}

func (c *keyCache) spendFetch() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	owed := max(time.Until(c.paidUntil), 0)
	if owed > (fetchBurst-1)*fetchEvery {
		return false
	}
	c.paidUntil = time.Now().Add(owed + fetchEvery)
	return true
}

// refresh joins a load that is under way, or starts one if that is allowed.
func (c *keyCache) refresh(ctx context.Context, allowed func() bool) ([]jose.JSONWebKey, error) {
	_, _, _ = c.loading.Do("", func() (any, error) {
		if allowed() {
			ctx, cancel := context.WithTimeout(ctx, providerTimeout)
			defer cancel()
			c.keep(c.load(ctx))
		}
		return nil, nil
	})
	return c.current()
}

func (c *keyCache) keep(keys []jose.JSONWebKey, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil && c.failure == nil:
		c.logger.Warn("cannot get the OAuth provider's keys; those that are known still work", "known", len(c.known), "error", err)
	case err == nil && c.failure != nil:
		c.logger.Info("got the OAuth provider's keys", "keys", len(keys))
	}
	c.failure = err
	if err == nil {
		c.known = keys
	}
}
