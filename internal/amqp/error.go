package amqp

import (
	"fmt"
	"strconv"
	"unicode/utf8"
)

// ReplyCode says why a channel or connection closed, or a message came back.
type ReplyCode uint16

// The reply codes of AMQP 0-9-1.
const (
	ReplySuccess       ReplyCode = 200
	ContentTooLarge    ReplyCode = 311
	NoRoute            ReplyCode = 312
	NoConsumers        ReplyCode = 313
	ConnectionForced   ReplyCode = 320
	InvalidPath        ReplyCode = 402
	AccessRefused      ReplyCode = 403
	NotFound           ReplyCode = 404
	ResourceLocked     ReplyCode = 405
	PreconditionFailed ReplyCode = 406
	FrameError         ReplyCode = 501
	SyntaxError        ReplyCode = 502
	CommandInvalid     ReplyCode = 503
	ChannelErrorCode   ReplyCode = 504
	UnexpectedFrame    ReplyCode = 505
	ResourceError      ReplyCode = 506
	NotAllowed         ReplyCode = 530
	NotImplemented     ReplyCode = 540
	InternalError      ReplyCode = 541
)

var replyNames = map[ReplyCode]string{
	ReplySuccess:       "REPLY_SUCCESS",
	ContentTooLarge:    "CONTENT_TOO_LARGE",
	NoRoute:            "NO_ROUTE",
	NoConsumers:        "NO_CONSUMERS",
	ConnectionForced:   "CONNECTION_FORCED",
	InvalidPath:        "INVALID_PATH",
	AccessRefused:      "ACCESS_REFUSED",
	NotFound:           "NOT_FOUND",
	ResourceLocked:     "RESOURCE_LOCKED",
	PreconditionFailed: "PRECONDITION_FAILED",
	FrameError:         "FRAME_ERROR",
	SyntaxError:        "SYNTAX_ERROR",
	CommandInvalid:     "COMMAND_INVALID",
	ChannelErrorCode:   "CHANNEL_ERROR",
	UnexpectedFrame:    "UNEXPECTED_FRAME",
	ResourceError:      "RESOURCE_ERROR",
	NotAllowed:         "NOT_ALLOWED",
	NotImplemented:     "NOT_IMPLEMENTED",
	InternalError:      "INTERNAL_ERROR",
}

// String gives the code's name, such as "NOT_FOUND".
func (c ReplyCode) String() string {
	if name, ok := replyNames[c]; ok {
		return name
	}
	return strconv.Itoa(int(c))
}

// Scope is what an Error closes.
type Scope uint8

// An Error closes one channel or the whole connection.
const (
	ScopeChannel Scope = iota
	ScopeConnection
)

// Error is a refusal that a client is told about.
type Error struct {
	Code  ReplyCode
	Scope Scope
	Text  string // the cause, without the code's name
}

// ChannelError makes an error that closes a channel.
func ChannelError(code ReplyCode, format string, args ...any) *Error {
	return &Error{Code: code, Scope: ScopeChannel, Text: fmt.Sprintf(format, args...)}
}

// ConnectionError makes an error that closes a connection.
func ConnectionError(code ReplyCode, format string, args ...any) *Error {
	return &Error{Code: code, Scope: ScopeConnection, Text: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Code.String() + " - " + e.Text }

// ReplyText gives "NOT_FOUND - cause", cut to fit a close method.
func (e *Error) ReplyText() string { return fitShortString(e.Error()) }

// MaxShortString is the length limit, in bytes, of names, keys and reply texts.
const MaxShortString = 255

// fitShortString cuts s to MaxShortString bytes without splitting a rune.
func fitShortString[S string | []byte](s S) S {
	if len(s) <= MaxShortString {
		return s
	}
	end := MaxShortString
	for end > MaxShortString-utf8.UTFMax+1 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end]
}
