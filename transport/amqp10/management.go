package amqp10

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
)

// So many replies may wait for credit on one management link, and so many bytes on all of a connection's.
const (
	maxUnreadReplies    = 1024
	maxUnreadReplyBytes = 4 << 20
)

var paired = func() proto.Value {
	b := proto.NewMap(nil, 0)
	return b.Symbol("paired").Bool(true).Done()
}()

// request is one to the management node, which takes HTTP's verbs and paths.
type request struct {
	name  string // the path's second segment, still escaped for a binding
	query string
	body  proto.Value
}

// response has an HTTP status.
type response struct {
	status int
	body   proto.Value
}

// statusError is a refusal that has its status already.
type statusError struct {
	status int
	text   string
}

func (e *statusError) Error() string { return e.text }

func badRequest(format string, args ...any) error {
	return &statusError{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

// managementRoutes has * for a name.
var managementRoutes = map[string]func(*codec, *request) (response, error){
	"GET /queues/*":             (*codec).getQueue,
	"PUT /queues/*":             (*codec).putQueue,
	"DELETE /queues/*":          (*codec).deleteQueue,
	"DELETE /queues/*/messages": (*codec).purgeQueue,
	"PUT /exchanges/*":          (*codec).putExchange,
	"DELETE /exchanges/*":       (*codec).deleteExchange,
	"GET /bindings":             (*codec).getBindings,
	"POST /bindings":            (*codec).postBinding,
	"DELETE /bindings/*":        (*codec).deleteBinding,
	"PUT /auth/*":               (*codec).putToken,
}

// manage serves a request, and replies on the link of the same name.
func (c *codec) manage(l *link, a arrival, m proto.Message) error {
	replies := l.pair()
	if replies == nil {
		return c.reject(l, a, proto.Errorf(proto.PreconditionFailed, "attach a receiver to %s under the name of this link first", managementAddress))
	}
	properties := proto.Content(m.Properties)
	answer, refusal := c.serve(properties.At(proto.SubjectField).Text(), properties.At(proto.ToField).Text(), m.BodyValue())
	if err := c.conn.Session.Err(); err != nil {
		return err
	}
	if lacksPermission(refusal) {
		return c.endSession(l.session, errorFor(refusal)) // where RabbitMQ's clients look for it
	}
	if refusal != nil {
		answer = responseFor(refusal)
	}
	c.answer(l, a, proto.Accepted)
	reply := answer.encode(properties.At(proto.MessageIDField))
	c.onWriterWith(reply, func(out *transport.Output) error {
		if replies.backlog.len() >= maxUnreadReplies || c.unreadReplyBytes >= maxUnreadReplyBytes {
			replies.writeDetach(out, proto.Errorf(proto.ResourceLimitExceeded,
				"the maximum (%d, or %d bytes) of replies wait for credit", maxUnreadReplies, maxUnreadReplyBytes))
		}
		if replies.detached.Load() {
			return nil
		}
		c.unreadReplyBytes += len(reply)
		return c.send(out, replies, &session.Event{Kind: session.Notified, Data: reply})
	})
	return nil
}

func (l *link) pair() *link {
	for _, other := range l.session.links {
		if other.node == managementNode && other.role == proto.Sender && other.name == l.name && !other.closed {
			return other
		}
	}
	return nil
}

func (c *codec) serve(verb, target string, body proto.Value) (response, error) {
	if err := body.Validate(); err != nil {
		return response{}, badRequest("%s", err.Description)
	}
	r := request{body: body}
	path, query, _ := strings.Cut(target, "?")
	segments := strings.SplitN(path, "/", 4)
	if len(segments) > 2 {
		r.name, segments[2] = segments[2], "*"
	}
	handle := managementRoutes[verb+" "+strings.Join(segments, "/")]
	if handle == nil {
		return response{}, badRequest("there is no request %.20s %.100s", verb, path)
	}
	r.query = query
	return handle(c, &r)
}

// checkedName unescapes the name of a queue or an exchange.
func checkedName(escaped string) (string, error) {
	name, err := url.PathUnescape(escaped)
	switch {
	case err != nil:
		return "", badRequest("'%.100s' is not percent-encoded", escaped)
	case name == "":
		return "", badRequest("an empty name is not allowed")
	case len(name) > amqp.MaxShortString:
		return "", badRequest("names are limited to %d bytes", amqp.MaxShortString)
	case strings.ContainsAny(name, "\r\n"):
		return "", badRequest("a name may not have a line break")
	}
	return name, nil
}

// lacksPermission tells a user's permissions from a reserved name, which has the same code.
func lacksPermission(err error) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == amqp.AccessRefused && strings.Contains(refusal.Text, "refused for user")
}

var statuses = map[amqp.ReplyCode]int{
	amqp.AccessRefused:      http.StatusForbidden,
	amqp.NotFound:           http.StatusNotFound,
	amqp.PreconditionFailed: http.StatusConflict,
}

func responseFor(err error) response {
	if known, ok := errors.AsType[*statusError](err); ok {
		return response{known.status, proto.String(known.text)}
	}
	answer := response{http.StatusBadRequest, proto.String(errorFor(err).Description)}
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && statuses[refusal.Code] != 0 {
		answer.status = statuses[refusal.Code]
	}
	return answer
}

func (r response) encode(requestID proto.Value) []byte {
	properties := proto.NewList(nil, proto.PropertiesType)
	properties.Null().Null().Null().String(strconv.Itoa(r.status)).Null().Value(requestID)
	application := proto.NewMap(properties.End(), proto.ApplicationPropertiesType)
	application.String("http:response").String("1.1")
	return proto.Describe(proto.ValueType, r.body).Append(application.End())
}

// putToken renews an access token. A password does not expire, so as in AMQP 0-9-1 any secret is accepted for one.
func (c *codec) putToken(r *request) (response, error) {
	if r.name != "tokens" {
		return response{}, badRequest("there is no request PUT /auth/%.100s", r.name)
	}
	if !c.conn.HasToken() {
		return noContent, nil
	}
	if err := c.conn.Renew(r.body.Text()); err != nil {
		c.conn.Session.Stop(proto.Errorf(proto.UnauthorizedAccess, "%s", errorFor(err).Description))
		return response{}, err
	}
	return noContent, c.catchUp()
}
