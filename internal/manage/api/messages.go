package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"unicode/utf8"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

const (
	// One answer ends at maxMessages, or with the message that takes it past maxAnswerBytes.
	maxMessages    = 1000
	maxAnswerBytes = 32 << 20

	defaultBrowseCount     = 20
	defaultBrowseBodyBytes = 64 << 10
)

var messageRoutes = []route{
	{"POST", "exchanges/{vhost}/{exchange}/publish", management, (*request).publish},
	{"POST", "queues/{vhost}/{queue}/get", management, (*request).getMessages},
	{"GET", "queues/{vhost}/{queue}/messages", management, (*request).browseReady},
}

func (r *request) publish() error {
	envelope, err := r.decodeMessage()
	if err != nil {
		return err
	}
	if alarm := session.ReadAlarms(r.Broker).Blocking(r.vhost); alarm != nil {
		return unavailable(alarm.Error())
	}
	return r.withSession(func(ctx context.Context, client *session.Client) error {
		outcome, err := client.Publish(ctx, envelope)
		if err != nil {
			return err
		}
		if outcome == session.TurnedAway {
			return badRequest("Unable to publish message. Check queue limits.")
		}
		return r.send(http.StatusOK, map[string]bool{"routed": outcome == session.Routed})
	})
}

func (r *request) decodeMessage() (envelope command.Envelope, err error) {
	var body struct {
		RoutingKey      *string `json:"routing_key"`
		Payload         *string
		PayloadEncoding string `json:"payload_encoding"`
		givenProperties
	}
	if err := r.decodeUpTo(2*r.MaxMessageBytes+maxBodyBytes, &body); err != nil {
		return envelope, err
	}
	if body.RoutingKey == nil || body.Payload == nil {
		return envelope, badRequest("routing_key and payload are both needed")
	}
	properties, err := r.propertiesOf(body.givenProperties)
	if err != nil {
		return envelope, err
	}
	envelope = command.Envelope{Exchange: []byte(r.exchange()), RoutingKey: []byte(*body.RoutingKey), Properties: properties.Append(nil)}
	switch body.PayloadEncoding {
	case "string":
		envelope.Body = []byte(*body.Payload)
	case "base64":
		envelope.Body, err = base64.StdEncoding.DecodeString(*body.Payload)
		if err != nil {
			return envelope, badRequest("payload: %v", err)
		}
	default:
		return envelope, badRequest("payload_encoding must be string or base64")
	}
	if size := int64(len(envelope.Body)); size > r.MaxMessageBytes {
		return envelope, badRequest("message size %d is larger than configured max size %d", size, r.MaxMessageBytes)
	}
	return envelope, nil
}

// givenProperties are the part of a request that describes a message's properties.
type givenProperties struct {
	Properties   jsontable.Properties
	TypedHeaders jsontable.TypedFields `json:"typed_headers"`
}

// propertiesOf refuses those that no AMQP client could publish. A consumer that was
// sent them would close its connection, and the message would come back for the next.
func (r *request) propertiesOf(given givenProperties) (amqp.Properties, error) {
	properties := amqp.Properties(given.Properties)
	if len(given.TypedHeaders) > 0 {
		headers, err := given.TypedHeaders.Over(properties.Headers)
		if err != nil {
			return properties, badRequest("typed_headers: %v", err)
		}
		properties.Headers = headers
		properties.Flags |= amqp.HasHeaders
	}
	if size := int64(len(amqp.AppendContentHeader(nil, 0, 0, properties.Append(nil)))); size > r.FrameMaxBytes {
		return properties, badRequest("the properties and headers need a frame of %d bytes, which is larger than frame-max, %d", size, r.FrameMaxBytes)
	}
	return properties, nil
}

// message is a message as get and browse show it.
type message struct {
	Number          *uint64 `json:"number,omitempty"`
	MessageCount    *uint64 `json:"message_count,omitempty"`
	Exchange        string  `json:"exchange"`
	RoutingKey      string  `json:"routing_key"`
	Redelivered     bool    `json:"redelivered"`
	Properties      any     `json:"properties"`
	PayloadBytes    int     `json:"payload_bytes"`
	Payload         string  `json:"payload"`
	PayloadEncoding string  `json:"payload_encoding"`

	TypedHeaders jsontable.TypedFields `json:"typed_headers,omitempty"`

	AMQP10 jsontable.Table `json:"amqp10,omitempty"` // what the fields above do not show of a message of AMQP 1.0

	// Of a dead letter that waits.
	Death      string `json:"death,omitempty"`
	WaitingFor string `json:"waiting_for,omitempty"`
}

// rendering turns bodies into JSON strings, and counts what it has made.
type rendering struct {
	encoding  string
	bodyBytes int
	madeBytes int
}

func (f *rendering) check() error {
	if f.encoding != "auto" && f.encoding != "base64" {
		return badRequest("encoding must be auto or base64")
	}
	return nil
}

// render takes an envelope with at least the first bodyBytes of a body of wholeBytes.
func (f *rendering) render(e *command.Envelope, wholeBytes int) (message, error) {
	var properties amqp.Properties
	if err := properties.Parse(e.Properties); err != nil {
		return message{}, fmt.Errorf("a stored message is malformed: %s", err.Error())
	}
	m := message{Exchange: string(e.Exchange), RoutingKey: string(e.RoutingKey), Properties: (*jsontable.Properties)(&properties), PayloadBytes: wholeBytes}
	m.TypedHeaders = jsontable.TypedFieldsOf(properties.Headers)
	body := e.Body[:min(len(e.Body), f.bodyBytes)]
	m.AMQP10 = jsontable.Table(amqp10.Summary(e.Sections, body))
	text := body
	// Text stays text when the cut falls inside a character.
	for len(body) < wholeBytes && len(text) > max(len(body)-utf8.UTFMax+1, 0) && !utf8.Valid(text) {
		text = text[:len(text)-1]
	}
	if f.encoding == "auto" && utf8.Valid(text) && (len(text) > 0 || len(body) == 0) {
		m.Payload, m.PayloadEncoding = string(text), "string"
	} else {
		m.Payload, m.PayloadEncoding = base64.StdEncoding.EncodeToString(body), "base64"
	}
	f.madeBytes += len(m.Payload) + len(e.Properties) + len(m.AMQP10)
	return m, nil
}

var ackModes = map[string]command.Settle{
	"ack_requeue_false":    {Op: command.OpAck},
	"ack_requeue_true":     {Op: command.OpNack, Flags: command.Requeue},
	"reject_requeue_false": {Op: command.OpReject},
	"reject_requeue_true":  {Op: command.OpReject, Flags: command.Requeue},
}

func (r *request) getMessages() error {
	body := struct {
		Count, Truncate   jsontable.Int
		AckMode, Encoding string
	}{Count: -1, Truncate: math.MaxInt32}
	if err := r.decode(&body); err != nil {
		return err
	}
	settlement, known := ackModes[body.AckMode]
	format := rendering{encoding: body.Encoding, bodyBytes: int(body.Truncate)}
	switch {
	case !known:
		return badRequest("ackmode must be ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false")
	case body.Count < 0 || body.Truncate < 0:
		return badRequest("count is needed, and neither it nor truncate may be negative")
	case format.check() != nil:
		return format.check()
	}
	return r.withSession(func(ctx context.Context, client *session.Client) error {
		messages, err := r.take(ctx, client, min(int(body.Count), maxMessages), &format, &settlement)
		if err == nil && len(messages) > 0 {
			err = client.Settle(ctx, settlement)
		}
		if err != nil {
			return err
		}
		if len(messages) > 0 && settlement.Flags&command.Requeue == 0 {
			r.noteAct(command.Act{Action: "queue.get", VHost: r.vhost, Object: r.path["queue"], Detail: body.AckMode, Messages: uint64(len(messages))})
		}
		return r.send(http.StatusOK, messages)
	})
}

// take leaves the messages unsettled, so that a failure loses none, and puts their tags in the settlement.
func (r *request) take(ctx context.Context, client *session.Client, count int, format *rendering, settlement *command.Settle) ([]message, error) {
	messages := []message{}
	// Each get is a commit. Stop while there is time left to settle.
	inTime, cancel := context.WithTimeout(ctx, clusterTimeout/2)
	defer cancel()
	for len(messages) < count && format.madeBytes < maxAnswerBytes && inTime.Err() == nil {
		delivery, err := client.Get(ctx, r.path["queue"])
		if err != nil || delivery == nil {
			return messages, err
		}
		m, err := format.render(&delivery.Envelope, len(delivery.Body))
		if err != nil {
			return nil, err
		}
		m.Redelivered, m.MessageCount = delivery.Redelivered, new(delivery.Remaining)
		if m.Properties.(*jsontable.Properties).Flags == 0 {
			m.Properties = []any{} // as RabbitMQ writes them
		}
		settlement.First, settlement.Last = cmp.Or(settlement.First, delivery.Tag), delivery.Tag
		messages = append(messages, m)
	}
	return messages, nil
}
