package amqp10

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
)

var noContent = response{status: http.StatusNoContent}

// form reads the fields of a request's body, and remembers the first that has the wrong type.
type form struct {
	body proto.Value
	err  error
}

func (f *form) field(name string, kind proto.Kind, want string) proto.Value {
	v := f.body.Get(name)
	if !f.body.IsNull() && f.body.Kind() != proto.KindMap {
		f.err = cmp.Or(f.err, badRequest("the body must be a map"))
	} else if !v.IsNull() && v.Kind() != kind {
		f.err = cmp.Or(f.err, badRequest("'%s' must be %s", name, want))
	}
	return v
}

func (f *form) flag(name string, fallback bool) bool {
	if value, given := f.field(name, proto.KindBool, "a boolean").Bool(); given {
		return value
	}
	return fallback
}

func (f *form) text(name string) string {
	text := f.field(name, proto.KindString, "a string").Text()
	if len(text) > amqp.MaxShortString {
		f.err = cmp.Or(f.err, badRequest("'%s' is limited to %d bytes", name, amqp.MaxShortString))
	}
	return text
}

func (f *form) arguments() amqp.Table { return f.field("arguments", proto.KindMap, "a map").Table() }

// catchUp makes a query of the local replica see all that came before the request.
func (c *codec) catchUp() error {
	_, err := c.administer(command.Flow{Active: true})
	return err
}

func (c *codec) getQueue(r *request) (response, error) {
	name, err := checkedName(r.name)
	if err != nil {
		return response{}, err
	}
	if strings.HasPrefix(name, command.ReplyAddress("")) {
		// No list has such a queue, but a responder may ask whether its caller still waits.
		_, err := c.administer(command.DeclareQueue{Passive: true, Queue: command.Queue{Name: name}})
		info := command.QueueInfo{Queue: command.Queue{Name: name, Exclusive: true, AutoDelete: true}, Consumers: 1}
		return response{http.StatusOK, c.describeQueue(&info)}, err
	}
	if err := c.catchUp(); err != nil {
		return response{}, err
	}
	return c.showQueue(name, http.StatusOK)
}

func (c *codec) putQueue(r *request) (response, error) {
	name, err := checkedName(r.name)
	f := form{body: r.body, err: err}
	declare := command.DeclareQueue{Queue: command.Queue{
		Name: name, Durable: f.flag("durable", true), Exclusive: f.flag("exclusive", false),
		AutoDelete: f.flag("auto_delete", false), Arguments: f.arguments(),
	}}
	if f.err != nil {
		return response{}, f.err
	}
	switch reply, err := c.administer(declare); {
	case err != nil:
		return response{}, err
	case reply.Existed:
		return c.showQueue(name, http.StatusOK)
	default:
		return c.showQueue(name, http.StatusCreated)
	}
}

func (c *codec) showQueue(name string, status int) (response, error) {
	info, found := c.queueInfo(name)
	if !found {
		return response{}, amqp.ChannelError(amqp.NotFound, "no queue '%s' in vhost '%s'", name, c.conn.Peer.VHost)
	}
	return response{status, c.describeQueue(&info)}, nil
}

// describeQueue names this node as the leader: clients connect to that one, and any serves as well.
func (c *codec) describeQueue(q *command.QueueInfo) proto.Value {
	var replicas []string
	c.conn.Config.Broker.Query(func(view command.View) {
		for _, epoch := range view.Epochs() {
			if epoch.Open {
				replicas = append(replicas, epoch.NodeName)
			}
		}
	})
	b := proto.NewMap(nil, 0)
	b.String("name").String(q.Name).String("vhost").String(c.conn.Peer.VHost).String("type").String(q.Type.String())
	b.String("durable").Bool(q.Durable).String("auto_delete").Bool(q.AutoDelete).String("exclusive").Bool(q.Exclusive)
	b.String("arguments").Value(proto.FromTable(q.Arguments))
	b.String("leader").String(c.nodeName).String("replicas").Value(proto.Strings(replicas...))
	return b.String("message_count").Ulong(uint64(q.Ready)).String("consumer_count").Uint(uint32(q.Consumers)).Done()
}

func (c *codec) deleteQueue(r *request) (response, error) {
	return c.emptyQueue(r, func(name string) command.Command { return command.DeleteQueue{Name: name} })
}

func (c *codec) purgeQueue(r *request) (response, error) {
	return c.emptyQueue(r, func(name string) command.Command { return command.PurgeQueue{Name: name} })
}

func (c *codec) emptyQueue(r *request, commandFor func(name string) command.Command) (response, error) {
	name, err := checkedName(r.name)
	if err != nil {
		return response{}, err
	}
	reply, err := c.administer(commandFor(name))
	if err != nil {
		return response{}, err
	}
	b := proto.NewMap(nil, 0)
	return response{http.StatusOK, b.String("message_count").Ulong(reply.Messages).Done()}, nil
}

func (c *codec) putExchange(r *request) (response, error) {
	name, err := checkedName(r.name)
	f := form{body: r.body, err: err}
	declare := command.DeclareExchange{Exchange: command.Exchange{
		Name: name, Type: cmp.Or(f.text("type"), "direct"), Durable: f.flag("durable", true),
		AutoDelete: f.flag("auto_delete", false), Internal: f.flag("internal", false), Arguments: f.arguments(),
	}}
	if f.err != nil {
		return response{}, f.err
	}
	_, err = c.administer(declare)
	refusal, refused := errors.AsType[*amqp.Error](err)
	if refused && refusal.Code == amqp.PreconditionFailed && !strings.HasPrefix(refusal.Text, "inequivalent") {
		err = badRequest("%s", refusal.Text) // such as an unknown type
	}
	return noContent, err
}

func (c *codec) deleteExchange(r *request) (response, error) {
	name, err := checkedName(r.name)
	if err == nil {
		_, err = c.administer(command.DeleteExchange{Name: name})
	}
	return noContent, err
}

func (c *codec) postBinding(r *request) (response, error) {
	f := form{body: r.body}
	queue, exchange := f.text("destination_queue"), f.text("destination_exchange")
	binding := command.Binding{Source: f.text("source"), Destination: cmp.Or(queue, exchange), RoutingKey: f.text("binding_key"), Arguments: f.arguments()}
	var err error
	switch {
	case f.err != nil:
		err = f.err
	case (queue == "") == (exchange == ""):
		err = badRequest("a binding needs either 'destination_queue' or 'destination_exchange'")
	case queue != "":
		_, err = c.administer(command.BindQueue(binding))
	default:
		_, err = c.administer(command.BindExchange(binding))
	}
	return noContent, err
}

func (c *codec) getBindings(r *request) (response, error) {
	query, err := url.ParseQuery(r.query)
	if err != nil {
		return response{}, badRequest("the query is malformed: %v", err)
	}
	bindings, err := c.findBindings(query)
	list := proto.NewList(nil, 0)
	for _, binding := range bindings {
		field, parameter := "destination_queue", "dstq"
		if binding.ToExchange {
			field, parameter = "destination_exchange", "dste"
		}
		location := fmt.Sprintf("/bindings/src=%s;%s=%s;key=%s;args=%s",
			escaped(binding.Source), parameter, escaped(binding.Destination), escaped(binding.RoutingKey), hashOf(binding.Arguments))
		b := proto.NewMap(nil, 0)
		b.String("source").String(binding.Source).String(field).String(binding.Destination).String("binding_key").String(binding.RoutingKey)
		list.Value(b.String("arguments").Value(proto.FromTable(binding.Arguments)).String("location").String(location).Done())
	}
	return response{http.StatusOK, list.Done()}, err
}

func (c *codec) deleteBinding(r *request) (response, error) {
	parameters := url.Values{}
	for parameter := range strings.SplitSeq(r.name, ";") {
		name, text, _ := strings.Cut(parameter, "=")
		value, err := url.PathUnescape(text)
		if err != nil {
			return response{}, badRequest("'%.100s' is not percent-encoded", text)
		}
		parameters.Set(name, value)
	}
	bindings, err := c.findBindings(parameters)
	for _, binding := range bindings {
		switch {
		case hashOf(binding.Arguments) != parameters.Get("args"):
		case binding.ToExchange:
			_, err = c.administer(command.UnbindExchange(binding.Binding))
		default:
			_, err = c.administer(command.UnbindQueue(binding.Binding))
		}
	}
	return noContent, err
}

// findBindings returns those that differ only in their arguments.
func (c *codec) findBindings(parameters url.Values) (found []command.BindingInfo, err error) {
	if parameters.Has("dstq") == parameters.Has("dste") {
		return nil, badRequest("a binding needs either 'dstq' or 'dste'")
	}
	if err := c.catchUp(); err != nil {
		return nil, err
	}
	wanted := command.BindingInfo{ToExchange: parameters.Has("dste"), Binding: command.Binding{
		Source: parameters.Get("src"), Destination: parameters.Get("dstq") + parameters.Get("dste"), RoutingKey: parameters.Get("key"),
	}}
	c.conn.Config.Broker.Query(func(view command.View) {
		for binding := range view.BindingsTo(c.conn.Peer.VHost, wanted) {
			if binding.Source != wanted.Source || binding.RoutingKey != wanted.RoutingKey {
				break
			}
			found = append(found, binding)
		}
	})
	return found, nil
}

func escaped(name string) []byte { return proto.AppendEscaped(nil, []byte(name)) }

// hashOf stands for a binding's arguments in its location.
func hashOf(arguments amqp.Table) string {
	if len(arguments) == 0 {
		return ""
	}
	sum := sha256.Sum256(amqp.Nested(arguments).AppendCanonical(nil))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}
