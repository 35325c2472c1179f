package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/session"
)

// maxBodyBytes bounds every body but those of a publish and an import.
const maxBodyBytes = 1 << 20

// request is one call. Its handler either answers it or returns an error.
type request struct {
	*Config
	busy  *longCalls
	w     http.ResponseWriter
	http  *http.Request
	query url.Values

	path  map[string]string
	vhost string // empty on a route without one
	user  auth.Identity
}

func (r *request) bounded() (context.Context, context.CancelFunc) {
	return context.WithTimeout(r.http.Context(), clusterTimeout)
}

func (r *request) readBody(limitBytes int64) ([]byte, error) {
	tooLarge := &failure{http.StatusRequestEntityTooLarge, "payload_too_large", fmt.Sprintf("the body is larger than the limit of %d bytes", limitBytes)}
	if r.http.ContentLength > limitBytes {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(r.w, r.http.Body, limitBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, badRequest("the body could not be read: %v", err)
	}
	return body, nil
}

// decode reads a JSON body. An empty one leaves every field out.
func (r *request) decode(into any) error { return r.decodeUpTo(maxBodyBytes, into) }

// decodeNothing checks the body of a route that takes nothing from it.
func (r *request) decodeNothing() error { return r.decode(&struct{}{}) }

func (r *request) decodeUpTo(limitBytes int64, into any) error {
	body, err := r.readBody(limitBytes)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	err = jsontable.Decode(body, into)
	if errors.Is(err, jsontable.ErrNotJSON) {
		return invalid(jsontable.ErrNotJSON)
	}
	return invalid(err)
}

// decodeOnly is decode for Warren's own routes, where a misspelt key must not pass for a missing one.
func (r *request) decodeOnly(into any, keys ...string) error {
	given := map[string]json.RawMessage{}
	if err := r.decode(&given); err != nil {
		return err
	}
	for key := range given {
		if !slices.Contains(keys, key) {
			return badRequest("unknown key %.40q: use %s", key, strings.Join(keys, " or "))
		}
	}
	body, err := json.Marshal(given)
	if err != nil {
		return err
	}
	return invalid(jsontable.Decode(body, into))
}

// flag reads a query parameter that is true or false. A misspelt value is
// refused, because these guard deletions and imports.
func (r *request) flag(name string) (bool, error) {
	if !r.query.Has(name) {
		return false, nil
	}
	value, err := strconv.ParseBool(r.query.Get(name))
	if err != nil {
		return false, badRequest("%s must be true or false", name)
	}
	return value, nil
}

func (r *request) number(name string, unset, least, most int) (int, error) {
	if r.query.Get(name) == "" {
		return unset, nil
	}
	n, err := strconv.Atoi(r.query.Get(name))
	if err != nil || n < least || n > most {
		return 0, badRequest("%s must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}

func (r *request) send(status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "application/json")
	r.w.WriteHeader(status)
	_, _ = r.w.Write(body) // the client has gone, and there is nobody to tell
	return nil
}

func (r *request) done(status int) error {
	r.w.WriteHeader(status)
	return nil
}

// sendList stops reading objects when the client goes away.
func sendList[T any](r *request, fields listing.Fields[T], objects iter.Seq[T]) error {
	return sendCountedList(r, fields, objects, listing.Uncounted)
}

// sendCountedList can stop at the end of a page, since it knows how many objects there are.
func sendCountedList[T any](r *request, fields listing.Fields[T], objects iter.Seq[T], count int) error {
	r.w.Header().Set("Content-Type", "application/json")
	err := fields.Write(r.w, r.query, count, func(yield func(T) bool) {
		for object := range objects {
			if r.http.Context().Err() != nil {
				panic(http.ErrAbortHandler) // a client that only closed its sending half would take part of the list for all
			}
			if !yield(object) {
				return
			}
		}
	})
	if _, badQuery := errors.AsType[*listing.Error](err); badQuery {
		return err
	}
	return nil
}

func sendObject[T any](r *request, fields listing.Fields[T], object T) error {
	body, err := fields.Object(r.query, &object)
	if err != nil {
		return err
	}
	return r.send(http.StatusOK, body)
}

// sendFirst answers with the one object that a path names.
func sendFirst[T any](r *request, fields listing.Fields[T], objects iter.Seq[T]) error {
	for object := range objects {
		return sendObject(r, fields, object)
	}
	return errNotFound
}

// selects tells whether the path either lacks a parameter or has this value for it.
func (r *request) selects(parameter, value string) bool {
	wanted, given := r.path[parameter]
	return !given || wanted == value
}

// inVHosts joins a short list of each vhost that the request covers.
func inVHosts[T any](r *request, list func(command.View, string) []T) iter.Seq[T] {
	return paged.Across(r.vhosts(), func(vhost string) iter.Seq[T] {
		return slices.Values(paged.Read(r.Broker, func(v command.View) []T { return list(v, vhost) }))
	})
}

func filtered[T any](objects iter.Seq[T], keep func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for object := range objects {
			if keep(object) && !yield(object) {
				return
			}
		}
	}
}

func mapped[T, U any](objects iter.Seq[T], convert func(T) U) iter.Seq[U] {
	return func(yield func(U) bool) {
		for object := range objects {
			if !yield(convert(object)) {
				return
			}
		}
	}
}

// administer runs an administration command. The route's access has allowed it.
func (r *request) administer(c command.Command) (command.Reply, error) {
	if put, ok := c.(command.PutParameter); ok && put.Maker != "" && r.user.Outside() {
		return command.Reply{}, errOutsideMaker
	}
	ctx, cancel := r.bounded()
	defer cancel()
	return session.Administer(ctx, r.Broker, c)
}

// administerAll answers a request that removes many things, of which some may be gone already.
func (r *request) administerAll(commands []command.Command) error {
	client, err := session.Attach(r.Broker)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := r.bounded()
	defer cancel()
	if _, err := client.DoAll(ctx, commands); err != nil && !isMissing(err) {
		return err
	}
	return r.done(http.StatusNoContent)
}

// withSession lends a client with the caller's permissions in the vhost.
func (r *request) withSession(use func(context.Context, *session.Client) error) error {
	if !r.mayEnterVHost(r.vhost) {
		return errVHostRefused
	}
	ctx, cancel := r.bounded()
	defer cancel()
	client, err := session.Connect(ctx, r.Broker, r.vhost, r.principal())
	if err != nil {
		return err
	}
	defer client.Close()
	return use(ctx, client)
}

// run runs a topology command as the caller.
func (r *request) run(c command.Command) (reply command.Reply, err error) {
	err = r.withSession(func(ctx context.Context, client *session.Client) error {
		reply, err = client.Do(ctx, c)
		return err
	})
	return reply, err
}

// stored answers a PUT.
func (r *request) stored(reply command.Reply, err error) error {
	switch {
	case err != nil:
		return err
	case reply.Existed:
		return r.done(http.StatusNoContent)
	default:
		return r.done(http.StatusCreated)
	}
}

// deleted answers a DELETE.
func (r *request) deleted(reply command.Reply, err error) error {
	if isMissing(err) || err == nil && !reply.Existed {
		return errNotFound
	}
	return r.applied(reply, err)
}

// applied answers a change that has nothing to report.
func (r *request) applied(_ command.Reply, err error) error {
	if err != nil {
		return err
	}
	return r.done(http.StatusNoContent)
}
