package amqp10

import (
	"bytes"
	"errors"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

const managementAddress = "/management"

// address is a queue, or an exchange with a routing key.
type address struct {
	exchange, key []byte // a queue is the key of the default exchange
	isQueue       bool

	// These come only with the addresses of RabbitMQ 3.
	declares     bool // the queue is made if it is missing
	keyInSubject bool
	binds        bool // as a source, it stands for a queue of its own with this binding
}

var slash = []byte("/")

// parseAddress copies nothing unless the text has escapes.
func parseAddress(text []byte) (a address, err *proto.Error) {
	kind, rest, hasRest := bytes.Cut(bytes.TrimPrefix(text, slash), slash)
	name, key, hasKey := bytes.Cut(rest, slash)
	valid := len(name) > 0
	switch {
	case !bytes.HasPrefix(text, slash):
		a, valid = address{key: text, isQueue: true, declares: true}, len(text) > 0
	case string(kind) == "queues":
		a, valid = address{key: name, isQueue: true}, valid && !hasKey
		valid = valid && a.unescape()
	case string(kind) == "exchanges":
		a, valid = address{exchange: name, key: key}, valid && !bytes.Contains(key, slash)
		valid = valid && a.unescape() && string(a.exchange) != "amq.default"
	case string(kind) == "queue":
		a, valid = address{key: oldName(rest), isQueue: hasRest, declares: hasRest, keyInSubject: !hasRest}, valid || !hasRest
	case string(kind) == "amq" && string(name) == "queue":
		a, valid = address{key: oldName(key), isQueue: true}, len(key) > 0
	case string(kind) == "exchange":
		a = address{exchange: oldName(name), key: oldName(key), keyInSubject: !hasKey, binds: hasKey}
	case string(kind) == "topic":
		a = address{exchange: []byte("amq.topic"), key: oldName(rest), binds: true}
	default:
		valid = false
	}
	switch {
	case !valid:
		return a, proto.Errorf(proto.InvalidField,
			"'%.100s' is no address: expected /queues/QUEUE, /exchanges/EXCHANGE or /exchanges/EXCHANGE/KEY, each part percent-encoded", text)
	case max(len(a.exchange), len(a.key)) > amqp.MaxShortString:
		return a, proto.Errorf(proto.InvalidField, "names and routing keys are limited to %d bytes", amqp.MaxShortString)
	}
	return a, nil
}

func (a *address) unescape() bool {
	var exchangeOK, keyOK bool
	a.exchange, exchangeOK = proto.Unescape(a.exchange)
	a.key, keyOK = proto.Unescape(a.key)
	return exchangeOK && keyOK
}

// oldName undoes the only escape that the addresses of RabbitMQ 3 have.
func oldName(text []byte) []byte { return bytes.ReplaceAll(text, []byte("%2F"), slash) }

// declareIfMissing takes a queue that exists as it is.
func (c *codec) declareIfMissing(name string, terminus *proto.Terminus) error {
	_, err := c.administer(command.DeclareQueue{Passive: true, Queue: command.Queue{Name: name}})
	if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Code != amqp.NotFound {
		return nil // the link's own command finds whatever else is wrong
	}
	_, err = c.administer(command.DeclareQueue{Queue: command.Queue{Name: name, Durable: terminus.Durable != 0}})
	return err
}

// declareOwned makes an exclusive queue that is deleted with the link.
func (c *codec) declareOwned(l *link) error {
	name := "amq.dyn-" + nameFragment(c.conn.Peer.ClientID) + "-" + nameFragment(l.name) + "-" + session.RandomToken()
	reply, err := c.administer(command.DeclareQueue{ServerNamed: true, Queue: command.Queue{Name: name, Exclusive: true}})
	if err == nil {
		l.owned = reply.Name
	}
	return err
}

// nameFragment shortens a text so that two fit a queue's name.
func nameFragment(text string) string {
	return string(bytes.ToValidUTF8([]byte(text[:min(len(text), 100)]), nil))
}
