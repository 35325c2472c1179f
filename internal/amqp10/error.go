package amqp10

import (
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
)

// Condition says what kind of error has ended a connection, a session, a link or a delivery.
type Condition string

// The conditions of the standard that Warren sends.
const (
	InternalError         Condition = "amqp:internal-error"
	NotFound              Condition = "amqp:not-found"
	UnauthorizedAccess    Condition = "amqp:unauthorized-access"
	DecodeError           Condition = "amqp:decode-error"
	ResourceLimitExceeded Condition = "amqp:resource-limit-exceeded"
	NotAllowed            Condition = "amqp:not-allowed"
	InvalidField          Condition = "amqp:invalid-field"
	NotImplemented        Condition = "amqp:not-implemented"
	ResourceLocked        Condition = "amqp:resource-locked"
	PreconditionFailed    Condition = "amqp:precondition-failed"
	ResourceDeleted       Condition = "amqp:resource-deleted"
	IllegalState          Condition = "amqp:illegal-state"
	FrameSizeTooSmall     Condition = "amqp:frame-size-too-small"

	ConnectionForced Condition = "amqp:connection:forced"
	FramingError     Condition = "amqp:connection:framing-error"

	HandleInUse      Condition = "amqp:session:handle-in-use"
	UnattachedHandle Condition = "amqp:session:unattached-handle"

	TransferLimitExceeded Condition = "amqp:link:transfer-limit-exceeded"
	MessageSizeExceeded   Condition = "amqp:link:message-size-exceeded"

	UnknownTransaction  Condition = "amqp:transaction:unknown-id"
	TransactionRollback Condition = "amqp:transaction:rollback"
)

// maxDescriptionBytes keeps a frame with an error within the least frame size that a peer may ask for.
const maxDescriptionBytes = 300

// Error is the standard's error type.
type Error struct {
	Condition   Condition
	Description string
}

// Errorf makes an Error.
func Errorf(condition Condition, format string, args ...any) *Error {
	return &Error{condition, fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return string(e.Condition) + ": " + e.Description }

// Unwrap marks the error as a refusal that a client can be told.
func (e *Error) Unwrap() error {
	if e.Condition == FramingError {
		return amqp.ConnectionError(amqp.FrameError, "%s", e.Description)
	}
	return amqp.ConnectionError(amqp.NotAllowed, "%s", e.Description)
}

var conditions = map[amqp.ReplyCode]Condition{
	amqp.ConnectionForced:   ConnectionForced,
	amqp.AccessRefused:      UnauthorizedAccess,
	amqp.NotFound:           NotFound,
	amqp.ResourceLocked:     ResourceLocked,
	amqp.PreconditionFailed: PreconditionFailed,
	amqp.CommandInvalid:     InvalidField,
	amqp.ResourceError:      ResourceLimitExceeded,
	amqp.NotAllowed:         NotAllowed,
	amqp.NotImplemented:     NotImplemented,
}

// ErrorFor puts one of the broker's refusals in the terms of AMQP 1.0.
func ErrorFor(refusal *amqp.Error) *Error {
	condition, known := conditions[refusal.Code]
	if !known {
		condition = InternalError
	}
	if condition == ConnectionForced {
		return &Error{condition, "Connection forced: " + refusal.Text} // RabbitMQ's words, which clients look for
	}
	return &Error{condition, refusal.Text}
}

// Value is null for a nil Error.
func (e *Error) Value() Value {
	if e == nil {
		return Value{}
	}
	b := NewList(nil, ErrorType)
	return b.Symbol(string(e.Condition)).String(e.Description[:min(len(e.Description), maxDescriptionBytes)]).Done()
}

// ParseError returns nil for null.
func ParseError(v Value) *Error {
	if v.IsNull() {
		return nil
	}
	_, fields := v.Type()
	return &Error{Condition(fields.At(0).Text()), fields.At(1).Text()}
}
