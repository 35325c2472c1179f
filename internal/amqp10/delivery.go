package amqp10

import (
	"bytes"
	"math"
	"strconv"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// Delivery is a stored message on its way to a client of AMQP 1.0.
type Delivery struct {
	Exchange, RoutingKey []byte
	Properties           amqp.Properties // as 0-9-1 shows it, with all that the broker has added
	Changes              command.Changes
	Added                amqp.Table // by this delivery
	Returns              uint32

	// Original has the sections of a message that came in AMQP 1.0.
	Original    Message
	HasOriginal bool
}

// AppendHead appends the sections before the body. The properties and
// application properties of an Original are those that its sender wrote.
func (d *Delivery) AppendHead(dst []byte) []byte {
	dst = d.appendAnnotations(d.appendHeader(dst))
	if d.HasOriginal {
		return append(append(dst, d.Original.Properties...), d.Original.Application...)
	}
	return d.appendApplication(d.appendProperties(dst))
}

func (d *Delivery) appendHeader(dst []byte) []byte {
	p := &d.Properties
	b := NewList(dst, HeaderType)
	b.Bool(p.DeliveryMode == 2)
	if p.Flags&amqp.HasPriority != 0 {
		b.Ubyte(p.Priority)
	} else {
		b.Null()
	}
	var ttl Optional
	if p.Flags&amqp.HasExpiration != 0 {
		millis, _ := strconv.ParseUint(string(p.Expiration), 10, 64) // the machine has checked it
		ttl = Some(uint32(min(millis, math.MaxUint32)))
	}
	failures := d.Returns - uint32(min(d.Changes.Releases, uint64(d.Returns)))
	return b.Optional(ttl).Bool(d.Returns == 0 && !d.Changes.Moved()).Uint(failures).End()
}

// appendAnnotations writes each name once: the broker's value, or else a consumer's, or else the sender's.
func (d *Delivery) appendAnnotations(dst []byte) []byte {
	b := NewMap(dst, MessageAnnotationsType)
	b.Symbol(exchangeAnnotation).Value(stringOrBinary(d.Exchange))
	b.Symbol(routingKeyAnnotation).Value(stringOrBinary(d.RoutingKey))
	if len(d.Changes.Deaths) > 0 {
		d.addDeaths(&b)
	}
	for name, field := range d.Added.All() {
		b.Value(sized(codeSymbol8, name)).Value(FromField(field))
	}
	for name, encoded := range d.Changes.Annotations.All() {
		if !d.isBrokers(name) {
			b.Value(sized(codeSymbol8, name)).Raw(encoded.Data...)
		}
	}
	if !d.HasOriginal {
		d.addHeaders(&b, d.Properties.Headers)
		d.addType(&b)
		return b.End()
	}
	d.addHeaders(&b, d.Changes.Headers)
	for key, value := range Content(d.Original.Annotations).Entries() {
		name, _ := key.Bytes()
		replaced := d.isBrokers(name) || hasField(d.Changes.Headers, name) || hasField(d.Changes.Annotations, name)
		hidden := d.Changes.HideCC && string(name) == copiesAnnotation
		if !replaced && !hidden {
			b.Value(key).Value(value)
		}
	}
	return b.End()
}

func (d *Delivery) isBrokers(name []byte) bool {
	if string(name) == exchangeAnnotation || string(name) == routingKeyAnnotation || hasField(d.Added, name) {
		return true
	}
	return len(d.Changes.Deaths) > 0 && (string(name) == deathsAnnotation || string(name) == "x-death" ||
		bytes.HasPrefix(name, []byte("x-first-death-")) || bytes.HasPrefix(name, []byte("x-last-death-")))
}

func (d *Delivery) addHeaders(b *Builder, headers amqp.Table) {
	for name, field := range headers.All() {
		switch {
		case string(name) == "CC" && !hasField(headers, []byte(copiesAnnotation)):
			b.Symbol(copiesAnnotation).Value(FromField(field))
		case IsAnnotation(name) && !d.isBrokers(name) && !hasField(d.Changes.Annotations, name):
			b.Value(symbolOrNull(name)).Value(FromField(field))
		}
	}
}

func (d *Delivery) addType(b *Builder) {
	p := &d.Properties
	if p.Flags&amqp.HasType != 0 && !d.ClaimsEncodedBody() && !hasField(p.Headers, []byte(typeAnnotation)) {
		b.Symbol(typeAnnotation).Value(stringOrBinary(p.Type))
	}
}

// ClaimsEncodedBody tells whether a message of AMQP 0-9-1 says that its body is made of sections.
func (d *Delivery) ClaimsEncodedBody() bool { return string(d.Properties.Type) == EncodedType }

func (d *Delivery) addDeaths(b *Builder) {
	deaths := d.Changes.Deaths
	entries := make([]Value, len(deaths))
	for i, death := range deaths {
		entry := NewMap(nil, 0)
		entry.Symbol("queue").String(death.Queue).Symbol("reason").Symbol(death.Reason).Symbol("count").Ulong(death.Count)
		entry.Symbol("first-time").Timestamp(int64(death.Wall)).Symbol("last-time").Timestamp(int64(death.Wall))
		entry.Symbol("exchange").String(death.Exchange).Symbol("routing-keys").Value(Strings(death.RoutingKeys...))
		if ttl, err := strconv.ParseUint(death.OriginalExpiration, 10, 32); err == nil {
			entry.Symbol("ttl").Uint(uint32(ttl))
		}
		entries[i] = entry.Done()
	}
	b.Symbol(deathsAnnotation).Value(array(codeMap32, entries))
	addDeath(b, "x-first-death-", &deaths[d.Changes.FirstDeath])
	addDeath(b, "x-last-death-", &deaths[0])
}

func addDeath(b *Builder, prefix string, death *command.Death) {
	b.Symbol(prefix + "exchange").String(death.Exchange)
	b.Symbol(prefix + "queue").String(death.Queue)
	b.Symbol(prefix + "reason").String(death.Reason)
}

func (d *Delivery) appendProperties(dst []byte) []byte {
	p := &d.Properties
	b := NewList(dst, PropertiesType)
	b.Value(d.id(p.MessageID, messageIDHeader))
	if p.Flags&amqp.HasUserID != 0 {
		b.Binary(p.UserID)
	} else {
		b.Null()
	}
	b.Null().Null().Value(d.replyTo()).Value(d.id(p.CorrelationID, correlationIDHeader))
	b.Value(symbolOrNull(p.ContentType)).Value(symbolOrNull(p.ContentEncoding)).Null()
	if p.Flags&amqp.HasTimestamp != 0 {
		b.Timestamp(toMillis(p.Timestamp))
	} else {
		b.Null()
	}
	return b.Value(stringOrNull(string(p.AppID))).End()
}

func (d *Delivery) id(text []byte, header string) Value {
	if uuid, ok := parseUUID(text); ok {
		return uuid
	}
	if len(text) > 0 {
		return stringOrBinary(text)
	}
	field, _ := d.Properties.Headers.Get(header)
	if _, isText := field.Bytes(); isText {
		return FromField(field)
	}
	return Value{}
}

func (d *Delivery) replyTo() Value {
	address := d.Properties.ReplyTo
	switch topic, _ := d.Properties.Headers.Get(replyTopicHeader); {
	case bytes.HasPrefix(address, []byte(ExchangePrefix)), bytes.HasPrefix(address, []byte(QueuePrefix)):
		return String(string(address))
	case len(address) > 0:
		return sized(codeString8, AppendEscaped([]byte(QueuePrefix), address))
	case topic.Kind == amqp.KindString:
		return sized(codeString8, AppendEscaped([]byte(replyTopicPrefix), topic.Data))
	default:
		return Value{}
	}
}

// symbolOrNull percent-encodes a text that is not ASCII, as a symbol must be.
func symbolOrNull(text []byte) Value {
	if len(text) == 0 {
		return Value{}
	}
	for _, c := range text {
		if c > math.MaxInt8 {
			return sized(codeSymbol8, AppendEscaped(nil, text))
		}
	}
	return sized(codeSymbol8, text)
}

// appendApplication leaves out tables and arrays, which application properties may not hold.
func (d *Delivery) appendApplication(dst []byte) []byte {
	b := NewMap(dst, ApplicationPropertiesType)
	for name, field := range d.Properties.Headers.All() {
		if !IsAnnotation(name) && field.Kind != amqp.KindTable && field.Kind != amqp.KindArray {
			b.String(string(name)).Value(FromField(field))
		}
	}
	return b.EndUnlessEmpty()
}
