package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/definitions"
	"github.com/warren-broker/warren/internal/session"
)

// failure is an error as a client sees it.
type failure struct {
	status int
	Name   string `json:"error"`
	Reason string `json:"reason"`
}

func (f *failure) Error() string { return f.Reason }

// RabbitMQ spells a failed login and a missing right differently, and so do we.
var (
	errNotFound = &failure{http.StatusNotFound, "Object Not Found", "Not Found"}
	errLogin    = &failure{http.StatusUnauthorized, "not_authorized", "Not_Authorized"}
)

func refused(reason string) *failure {
	return &failure{http.StatusUnauthorized, "not_authorised", reason}
}

func badRequest(format string, args ...any) *failure {
	return &failure{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

func unavailable(reason string) *failure {
	return &failure{http.StatusServiceUnavailable, "unavailable", reason}
}

// invalid blames the request for an error, if there is one.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return badRequest("%v", err)
}

// failedValidation is invalid in the words that RabbitMQ has for policies and parameters.
func failedValidation(err error) error { return badRequest("Validation failed\n\n%v\n", err) }

func isMissing(err error) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == amqp.NotFound
}

func (r *request) fail(err error) {
	f := describe(err)
	if f.status == http.StatusInternalServerError {
		r.Logger.Error("an API request failed", "method", r.http.Method, "path", rawPath(r.http.URL), "error", err)
	}
	if f.status == http.StatusServiceUnavailable {
		r.w.Header().Set("Retry-After", "1")
	}
	if f == errLogin && !r.fromPage() {
		r.w.Header().Set("WWW-Authenticate", `Basic realm="Warren"`)
	}
	_ = r.send(f.status, f) // two strings always encode
}

func describe(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if bad, ok := errors.AsType[*listing.Error](err); ok {
		return &failure{http.StatusBadRequest, bad.Name, bad.Reason}
	}
	if bad, ok := errors.AsType[*definitions.InvalidError](err); ok {
		return badRequest("%v", bad)
	}
	if refusal, ok := errors.AsType[*amqp.Error](err); ok {
		return describeRefusal(refusal)
	}
	switch {
	case errors.Is(err, session.ErrUnknownOutcome):
		return &failure{http.StatusServiceUnavailable, "outcome_unknown", err.Error()}
	case errors.Is(err, command.ErrUnavailable), errors.Is(err, auth.ErrBusy), errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return unavailable(err.Error())
	default:
		return &failure{http.StatusInternalServerError, "internal_server_error", err.Error()}
	}
}

func describeRefusal(refusal *amqp.Error) *failure {
	switch refusal.Code {
	case amqp.NotFound:
		return &failure{http.StatusNotFound, "not_found", refusal.Text}
	case amqp.AccessRefused, amqp.NotAllowed:
		return refused(refusal.Text)
	default:
		return badRequest("%s", refusal.Text)
	}
}
