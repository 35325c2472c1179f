package peer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	callService Service = "call"

	// callTimeout bounds a call whose context does not end sooner.
	callTimeout = 30 * time.Second

	lingerTime = handshakeTimeout
)

// Method names a call between nodes, with its request and response. Both travel
// as JSON. A call may arrive twice, and before its caller has a cluster.
type Method[Request, Response any] string

// Methods is the set of calls that a node answers.
type Methods map[string]answerer

type answerer struct {
	remote func(context.Context, json.RawMessage) (any, error)
	local  any // the function that Answer was given
}

type request[T any] struct {
	Method string
	Body   T
}

type response[T any] struct {
	Error string `json:",omitempty"`
	Body  T
}

// Answer adds the method to a set.
func (m Method[Request, Response]) Answer(set Methods, answer func(context.Context, Request) (Response, error)) {
	remote := func(ctx context.Context, body json.RawMessage) (any, error) {
		var r Request
		if err := json.Unmarshal(body, &r); err != nil {
			return nil, err
		}
		return answer(ctx, r)
	}
	set[string(m)] = answerer{remote: remote, local: answer}
}

// CallAll runs the method on all the nodes at once, and returns by id the answers that come in time.
func (m Method[Request, Response]) CallAll(ctx context.Context, n *Network, nodes []string, timeout time.Duration, r Request) map[string]Response {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	answers := map[string]Response{}
	for _, node := range nodes {
		asking.Go(func() {
			if answer, err := m.Call(ctx, n, node, r); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[node] = answer
			}
		})
	}
	asking.Wait()
	return answers
}

// Call runs the method on a node, which may be this one. From another, the method's own error arrives as its text.
func (m Method[Request, Response]) Call(ctx context.Context, n *Network, node string, r Request) (Response, error) {
	if node == n.self {
		return n.methods[string(m)].local.(func(context.Context, Request) (Response, error))(ctx, r)
	}
	var answer, none Response
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = m.call(r, func(exchange func(*Conn) error) error { return n.exchangeAndLinger(ctx, node, exchange) })
		done <- err
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// exchangeAndLinger goes on for a while after ctx has ended, to leave a connection for the next call.
// Otherwise a peer whose handshake takes longer than its callers wait would never be reached.
func (n *Network) exchangeAndLinger(ctx context.Context, node string, exchange func(*Conn) error) error {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lingerTime, cancel) })()
	err := n.Exchange(lingering, node, callService, callTimeout, func(c *Conn) error {
		if ctx.Err() != nil {
			return nil // what has been given up is not sent
		}
		return exchange(c)
	})
	return cmp.Or(ctx.Err(), err)
}

// CallAddress is Call to one given address.
func (m Method[Request, Response]) CallAddress(ctx context.Context, n *Network, address, node string, r Request) (Response, error) {
	return m.call(r, func(exchange func(*Conn) error) error {
		c, err := n.dialAddress(ctx, address, node, callService)
		if err != nil {
			return err
		}
		defer c.Close()
		return use(ctx, c, callTimeout, exchange)
	})
}

func (m Method[Request, Response]) call(r Request, over func(exchange func(*Conn) error) error) (Response, error) {
	var answer response[Response]
	err := over(func(c *Conn) error {
		if err := c.SendJSON(request[Request]{string(m), r}); err != nil {
			return err
		}
		return c.ReadJSON(&answer)
	})
	if err == nil && answer.Error != "" {
		err = errors.New(answer.Error)
	}
	return answer.Body, err
}

// HandleCalls answers a set of methods, whose work ends with ctx. It must come before any call.
func (n *Network) HandleCalls(ctx context.Context, set Methods) {
	n.methods = set
	n.HandleOpen(callService, func(c *Conn) {
		for {
			var r request[json.RawMessage]
			if c.ReadJSON(&r) != nil || c.SendJSON(set.run(ctx, r)) != nil {
				return
			}
		}
	})
}

// Probe dials a node afresh, and tells whether its process is known to be gone.
func (n *Network) Probe(ctx context.Context, node string) (gone bool) {
	c, err := n.Dial(ctx, node, callService)
	if err == nil {
		n.putIdle(route{node, callService}, c)
	}
	return errors.Is(err, ErrGone)
}

func (set Methods) run(ctx context.Context, r request[json.RawMessage]) response[any] {
	method, ok := set[r.Method]
	if !ok {
		return response[any]{Error: fmt.Sprintf("this node's build has no call %q", r.Method)}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, err := method.remote(ctx, r.Body)
	if err != nil {
		return response[any]{Error: err.Error()}
	}
	return response[any]{Body: body}
}
