package fsm

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/warren-broker/warren/internal/command"
)

// This file words the audit trail. The words are state, so a change to them
// needs a behaviour. None may hold a password, a hash or a parameter's value.

// sessionKeyParameter holds the secret of the web UI's sessions, and their logouts.
const sessionKeyParameter = "internal_session_key"

func actOf(kind auditKind, action, vhost, object, detail string) *pendingAct {
	return &pendingAct{kind: kind, Act: command.Act{Action: action, VHost: vhost, Object: object, Detail: detail}}
}

func (m *Machine) describeAdministration(c command.Command) *pendingAct {
	act := func(action, vhost, object, detail string) *pendingAct {
		return actOf(administration, action, vhost, object, detail)
	}
	switch c := c.(type) {
	case command.NoteAct:
		return &pendingAct{kind: administration, Act: command.Act(c)}
	case command.PutVHost:
		return act("vhost.set", c.Name, c.Name, fmt.Sprintf("tracing=%t protected=%t default_queue_type=%q", c.Tracing, c.Protected, c.DefaultQueueType))
	case command.DeleteVHost:
		return act("vhost.delete", c.Name, c.Name, "")
	case command.PutUser:
		return m.describePutUser(c)
	case command.DeleteUser:
		return act("user.delete", "", c.Name, "")
	case command.PutPermission:
		return act("permission.set", c.VHost, c.User, fmt.Sprintf("configure=%q write=%q read=%q", c.Configure, c.Write, c.Read))
	case command.DeletePermission:
		return act("permission.delete", c.VHost, c.User, "")
	case command.PutTopicPermission:
		return act("topic-permission.set", c.VHost, c.User, fmt.Sprintf("exchange=%q write=%q read=%q", c.Exchange, c.Write, c.Read))
	case command.DeleteTopicPermission:
		return act("topic-permission.delete", c.VHost, c.User, c.Exchange)
	case command.PutPolicy:
		return act(policyKind(c.Operator)+".set", c.VHost, c.Name, fmt.Sprintf("pattern=%q apply-to=%s priority=%d %s", c.Pattern, c.ApplyTo, c.Priority, c.Definition))
	case command.DeletePolicy:
		return act(policyKind(c.Operator)+".delete", c.VHost, c.Name, "")
	case command.PutParameter:
		return describeParameter("parameter.set", c.VHost, c.Component, c.Name)
	case command.DeleteParameter:
		return describeParameter("parameter.delete", c.VHost, c.Component, c.Name)
	case command.SetLimit:
		if c.OfUser {
			return act("user-limit.set", "", c.Name, fmt.Sprintf("%s=%d", c.Quota, c.Value))
		}
		return act("vhost-limit.set", c.Name, c.Name, fmt.Sprintf("%s=%d", c.Quota, c.Value))
	case command.DiscardBuffer:
		return act("link-buffer.discard", c.VHost, c.Key, "")
	case command.ClearMQTTSession:
		return act("mqtt-session.delete", c.VHost, c.ClientID, "")
	case command.ClearMQTTRetained:
		return act("mqtt-retained.clear", c.VHost, c.Filter, "")
	case command.KickConnection:
		if conn := m.connection(c.Connection); conn != nil && !conn.Failed {
			return act("connection.close", conn.Peer.VHost, conn.Peer.Name, fmt.Sprintf("user=%q reason=%q", conn.Peer.User, c.Reason))
		}
	}
	return nil
}

func policyKind(operator bool) string {
	if operator {
		return "operator-policy"
	}
	return "policy"
}

func describeParameter(action, vhost, component, name string) *pendingAct {
	if vhost == "" && name == sessionKeyParameter {
		return nil
	}
	return actOf(administration, action, vhost, name, component)
}

func (m *Machine) describePutUser(c command.PutUser) *pendingAct {
	action, detail := "user.change", fmt.Sprintf("tags=%q", strings.Join(c.Tags, ","))
	switch u := m.users.get(c.Name); {
	case u == nil:
		action = "user.create"
	case !c.KeepPassword && !bytes.Equal(u.PasswordHash, c.PasswordHash):
		detail = "password changed, " + detail
	}
	return actOf(administration, action, "", c.Name, detail)
}

// describeAct leaves out declares and binds, which destroy nothing.
func (ch *channel) describeAct(c command.Command) *pendingAct {
	v := ch.connection.vhost
	onQueue := func(kind auditKind, action, name, detail string) *pendingAct {
		q := v.queue(cleanName(cmp.Or(name, ch.LastQueue)))
		if q == nil {
			return nil
		}
		act := actOf(kind, action, v.Name, q.Name, detail)
		act.temporary = q.isTemporary()
		return act
	}
	switch c := c.(type) {
	case command.PurgeQueue:
		if c.DeadLetters {
			return onQueue(routine, "queue.purge", c.Name, "its waiting dead letters")
		}
		return onQueue(routine, "queue.purge", c.Name, "")
	case command.DeleteQueue:
		act := onQueue(routine, "queue.delete", c.Name, "")
		if act == nil {
			return nil
		}
		// They are no cost yet, since their consumers may still finish them.
		if unacked := v.queue(act.Object).unacked; unacked > 0 {
			act.Detail = fmt.Sprintf("unacked=%d", unacked)
		}
		return act
	case command.SetArguments:
		return onQueue(administration, "queue.set-arguments", c.Queue, fmt.Sprintf("set=%s remove=%q", c.Arguments, c.Remove))
	case command.Redrive:
		return onQueue(administration, "queue.redrive", c.Queue, fmt.Sprintf("to=%q", c.To))
	case command.CancelRedrive:
		return onQueue(administration, "queue.cancel-redrive", c.Queue, "")
	case command.UnbindQueue:
		return onQueue(routine, "binding.delete", c.Destination, fmt.Sprintf("from exchange %q, key %q", c.Source, c.RoutingKey))
	case command.UnbindExchange:
		return actOf(routine, "binding.delete", v.Name, c.Destination, fmt.Sprintf("from exchange %q, key %q", c.Source, c.RoutingKey))
	case command.DeleteExchange:
		return actOf(routine, "exchange.delete", v.Name, c.Name, "")
	}
	return nil
}
