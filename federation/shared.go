package federation

import (
	"context"
	"sync"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
)

// sharedSites lets the thousands of links of a migration ask about their queues
// on one connection for each vhost. Their sources and sinks still have their own.
type sharedSites struct {
	mu    sync.Mutex
	byURI map[links.URI]*sharedEndpoint
}

type sharedEndpoint struct {
	remoteEndpoint // without a connection; it opens sources and sinks
	sites          *sharedSites
	users          int // under sites.mu

	turn    chan struct{} // holds a token while someone uses current
	current *site
}

// join connects unless another link has.
func (s *sharedSites) join(ctx context.Context, uri links.URI, name string) (*site, error) {
	s.mu.Lock()
	if s.byURI == nil {
		s.byURI = map[links.URI]*sharedEndpoint{}
	}
	e := s.byURI[uri]
	if e == nil {
		e = &sharedEndpoint{remoteEndpoint: remoteEndpoint{uri: uri, name: name}, sites: s, turn: make(chan struct{}, 1)}
		s.byURI[uri] = e
	}
	e.users++
	s.mu.Unlock()

	var joined site
	err := e.use(ctx, func(_ context.Context, current *site) error {
		joined = *current
		return nil
	})
	if err != nil {
		e.close()
		return nil, err
	}
	joined.endpoint = e
	return &joined, nil
}

func (e *sharedEndpoint) use(ctx context.Context, call func(context.Context, *site) error) (err error) {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if e.current == nil {
		e.current, err = dialSite(ctx, e.uri, e.name)
		if err != nil {
			return err
		}
	}
	ctx, cancel := withGrace(ctx, closeTimeout) // one link that stops should not cost the others their connection
	defer cancel()
	err = call(ctx, e.current)
	if err != nil && !isRefusal(err) {
		e.current.close()
		e.current = nil
	}
	return err
}

func (e *sharedEndpoint) do(ctx context.Context, commands ...command.Command) (reply command.Reply, err error) {
	err = e.use(ctx, func(ctx context.Context, current *site) (err error) {
		reply, err = current.do(ctx, commands...)
		return err
	})
	return reply, err
}

func (e *sharedEndpoint) close() {
	e.sites.mu.Lock()
	e.users--
	last := e.users == 0
	if last {
		delete(e.sites.byURI, e.uri)
	}
	e.sites.mu.Unlock()
	if last && e.current != nil {
		e.current.close()
	}
}
