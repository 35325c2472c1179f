package definitions

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
)

const maxPasswordBytes = 1024

// Rules turn entries into commands, or say what is wrong with them. The
// functions are the state machine's own checks, which change nothing.
type Rules struct {
	CheckQueue    func(queue command.Queue, defaultType string) *amqp.Error
	CheckExchange func(command.Exchange) *amqp.Error
	CheckBinding  func(exchangeType string, binding command.Binding) *amqp.Error
	CheckPolicy   func(command.Policy) *amqp.Error
	CheckPattern  func(string) *amqp.Error
	CheckSetting  func(key string, value amqp.Value, operator bool) (known bool, err error)

	IsArgument, IsExchangeArgument func(name string) bool
}

// cause drops the reply code, which means nothing outside AMQP.
func cause(refusal *amqp.Error) error {
	if refusal == nil {
		return nil
	}
	return errors.New(refusal.Text)
}

func checkName(what, name string) error {
	if name == "" {
		return fmt.Errorf("%s is missing", what)
	}
	return jsontable.CheckShort(what, name)
}

func algorithmOr(algorithm string) string { return cmp.Or(algorithm, auth.RabbitSHA256) }

func queueTypeOr(queueType string) string { return cmp.Or(queueType, command.Classic.String()) }

// User also returns the password, if any, whose hash the caller must put in the command.
func (Rules) User(e User) (put command.PutUser, password string, err error) {
	put.Name, put.Tags = e.Name, e.Tags
	if err := checkName("the name", e.Name); err != nil {
		return put, "", err
	}
	if e.Password != nil {
		password = *e.Password
	}
	switch {
	case len(password) > maxPasswordBytes:
		return put, "", fmt.Errorf("the password is longer than the limit of %d bytes", maxPasswordBytes)
	case e.PasswordHash == nil || *e.PasswordHash == "":
		put.KeepPassword = e.Password == nil && e.PasswordHash == nil
		return put, password, nil
	case password != "":
		return put, "", errors.New("give password or password_hash, not both")
	}
	put.PasswordHash, err = base64.StdEncoding.DecodeString(*e.PasswordHash)
	if err != nil {
		return put, "", errors.New("password_hash is not base64")
	}
	put.HashingAlgorithm = algorithmOr(e.HashingAlgorithm)
	return put, "", auth.CheckHash(put.PasswordHash, put.HashingAlgorithm)
}

// VHost lays an entry over the vhost's current settings.
func (r Rules) VHost(e VHost, current command.VHost) (command.VHost, error) {
	current.Name = e.Name
	for _, settings := range []VHostSettings{e.Metadata, e.VHostSettings} {
		if settings.Description != nil {
			current.Description = *settings.Description
		}
		if settings.Tags != nil {
			current.Tags = settings.Tags
		}
		if settings.Protected != nil {
			current.Protected = bool(*settings.Protected)
		}
		// RabbitMQ 3.13 exports "undefined" for none.
		if settings.DefaultQueueType != "" && settings.DefaultQueueType != "undefined" {
			current.DefaultQueueType = settings.DefaultQueueType
		}
	}
	if err := checkName("the name", e.Name); err != nil {
		return current, err
	}
	ofType := amqp.Table{}.Append(queueTypeArgument, amqp.String(queueTypeOr(current.DefaultQueueType)))
	if refusal := r.CheckQueue(command.Queue{Name: "default", Durable: true, Arguments: ofType}, ""); refusal != nil {
		return current, fmt.Errorf("default_queue_type %q is not a queue type", current.DefaultQueueType)
	}
	return current, nil
}

// Limits gives a command for each quota of a user or vhost.
func (Rules) Limits(ofUser bool, name string, limits Limits) (commands []command.Command, err error) {
	known := []command.Quota{command.MaxConnections, command.MaxQueues, command.MaxStoredBytes, command.MaxPublishRate}
	if ofUser {
		known = []command.Quota{command.MaxConnections, command.MaxChannels}
	}
	for _, quota := range slices.Sorted(maps.Keys(limits)) {
		if !slices.Contains(known, quota) {
			return nil, fmt.Errorf("unknown limit %q: use one of %s", quota, known)
		}
		if rate := limits[quota]; quota == command.MaxPublishRate && (rate == 0 || rate > command.HighestPublishRate) {
			return nil, fmt.Errorf("%s must be from 1 to %d, or negative for none", quota, command.HighestPublishRate)
		}
		commands = append(commands, command.SetLimit{OfUser: ofUser, Name: name, Quota: quota, Value: limits[quota]})
	}
	return commands, nil
}

func (r Rules) checkPattern(field string, pattern *string) error {
	if pattern == nil {
		return fmt.Errorf("%s is missing", field)
	}
	if refusal := r.CheckPattern(*pattern); refusal != nil {
		return fmt.Errorf("%s: %s", field, refusal.Text)
	}
	return nil
}

// Permission checks a permission's patterns.
func (r Rules) Permission(e Permission) (command.PutPermission, error) {
	if err := cmp.Or(r.checkPattern("configure", e.Configure), r.checkPattern("write", e.Write), r.checkPattern("read", e.Read)); err != nil {
		return command.PutPermission{}, err
	}
	return command.PutPermission{VHost: e.VHost, User: e.User, Configure: *e.Configure, Write: *e.Write, Read: *e.Read}, nil
}

// TopicPermission checks a topic permission's patterns.
func (r Rules) TopicPermission(e TopicPermission) (command.PutTopicPermission, error) {
	if e.Exchange == nil {
		return command.PutTopicPermission{}, errors.New("exchange is missing")
	}
	if err := cmp.Or(jsontable.CheckShort("exchange", *e.Exchange), r.checkPattern("write", e.Write), r.checkPattern("read", e.Read)); err != nil {
		return command.PutTopicPermission{}, err
	}
	return command.PutTopicPermission{VHost: e.VHost, User: e.User, Exchange: *e.Exchange, Write: *e.Write, Read: *e.Read}, nil
}

// Policy checks a policy or an operator policy.
func (r Rules) Policy(e Policy, operator bool) (command.PutPolicy, error) {
	if err := cmp.Or(checkName("the name", e.Name), r.checkPattern("pattern", e.Pattern)); err != nil {
		return command.PutPolicy{}, err
	}
	policy := command.Policy{
		VHost: e.VHost, Name: e.Name, Operator: operator, Pattern: *e.Pattern,
		ApplyTo: cmp.Or(e.ApplyTo, "all"), Priority: int64(e.Priority), Definition: amqp.Table(e.Definition),
	}
	return command.PutPolicy(policy), cause(r.CheckPolicy(policy))
}

const queueTypeArgument = "x-queue-type"

// Declared gives the queue that the entry describes, unchecked.
func (e Queue) Declared() command.Queue {
	return command.Queue{Name: e.Name, Durable: bool(e.Durable), AutoDelete: bool(e.AutoDelete), Arguments: amqp.Table(e.Arguments)}
}

// Declared gives the exchange that the entry describes, unchecked.
func (e Exchange) Declared() command.Exchange {
	return command.Exchange{
		Name: e.Name, Type: cmp.Or(e.Type, "direct"), Durable: bool(e.Durable),
		AutoDelete: bool(e.AutoDelete), Internal: bool(e.Internal), Arguments: amqp.Table(e.Arguments),
	}
}

// Declared gives the command that makes the binding, and the binding. It checks only their lengths.
func (e Binding) Declared() (command.Command, command.Binding, error) {
	binding := command.Binding{Source: e.Source, Destination: e.Destination, RoutingKey: e.RoutingKey, Arguments: amqp.Table(e.Arguments)}
	err := cmp.Or(jsontable.CheckShort("source", e.Source), jsontable.CheckShort("destination", e.Destination), jsontable.CheckShort("routing_key", e.RoutingKey))
	switch e.DestinationType {
	case "queue":
		return command.BindQueue(binding), binding, err
	case "exchange":
		return command.BindExchange(binding), binding, err
	default:
		return nil, binding, fmt.Errorf("destination_type must be queue or exchange, not %.40q", e.DestinationType)
	}
}

// reserved tells the names that only the broker may give.
func reserved(name string) bool { return strings.HasPrefix(name, "amq.") }
