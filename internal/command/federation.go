package command

import "github.com/warren-broker/warren/internal/amqp"

// Names of RabbitMQ's federation protocol.
const (
	RelayType    = "x-federation-upstream"
	ReceivedFrom = "x-received-from"
)

// HopRule keeps a message from going too far, or back to where it has been.
type HopRule struct {
	MaxHops        int64
	Cluster, VHost string // of the downstream
}

// ParseHopRule reads the arguments of an exchange of RelayType.
func ParseHopRule(arguments amqp.Table) (rule HopRule, ok bool) {
	hops, _ := arguments.Get("x-max-hops")
	rule.MaxHops, ok = hops.Int()
	rule.Cluster, rule.VHost = text(arguments, "x-downstream-name"), text(arguments, "x-downstream-vhost")
	return rule, ok
}

// Arguments is the inverse of ParseHopRule.
func (r HopRule) Arguments() amqp.Table {
	return amqp.Table{}.
		Append("x-max-hops", amqp.Int64(r.MaxHops)).
		Append("x-downstream-name", amqp.String(r.Cluster)).
		Append("x-downstream-vhost", amqp.String(r.VHost))
}

// Passes tells whether a message with these headers may go to the downstream.
func (r HopRule) Passes(headers amqp.Table) bool {
	path, _ := headers.Get(ReceivedFrom)
	var hops int64
	for range path.Elements() {
		hops++
	}
	return hops == 0 || hops < r.MaxHops && !Visits(path, r.Cluster, r.VHost)
}

// Visits tells whether an x-received-from or x-bound-from array names a site.
func Visits(path amqp.Value, cluster, vhost string) bool {
	for element := range path.Elements() {
		entry, _ := element.Table()
		if cluster != "" && text(entry, "cluster-name") == cluster && text(entry, "vhost") == vhost {
			return true
		}
	}
	return false
}

func text(t amqp.Table, name string) string {
	value, _ := t.Get(name)
	s, _ := value.Text()
	return s
}

// What one Warren adds to the protocol when it links to another.
const (
	// LinkArgument is the consumer argument that holds a LinkRequest.
	LinkArgument = "x-warren-link"

	// HandOverArgument is the consumer argument that names a link's buffer. The
	// consumer's messages go there, up to its prefetch count, and not to the client.
	HandOverArgument = "x-warren-hand-over"

	// MarkHeader holds the Mark of each delivery to such a consumer.
	MarkHeader = "x-warren-mark"
)

// Mark identifies a message of an upstream queue.
type Mark struct {
	Series string // changes whenever a number could come to mean another message
	Number uint64 // from 1
}

// Value is the mark as a header.
func (m Mark) Value() amqp.Value {
	return amqp.Array(amqp.String(m.Series), amqp.Int64(int64(m.Number)))
}

// ParseMark gives the zero Mark for anything that Mark.Value did not write.
func ParseMark(value amqp.Value) (m Mark) {
	for element := range value.Elements() {
		if number, ok := element.Int(); ok && number > 0 {
			m.Number = uint64(number)
		} else {
			m.Series, _ = element.Text()
		}
	}
	if m.Series == "" || len(m.Series) > amqp.MaxShortString || m.Number == 0 {
		return Mark{}
	}
	return m
}

// LinkRequest asks for a queue's messages with their marks.
type LinkRequest struct {
	Link      string // the same for all owners of one link, and for no other
	Claim     int64  // displaces a consumer of that link with a lower one
	Highest   Mark   // that the downstream has forwarded
	NewSeries string // random, for the queue to use if it needs one
}

// Value is the request as an argument.
func (r LinkRequest) Value() amqp.Value {
	return amqp.Nested(amqp.Table{}.
		Append("version", amqp.Int64(1)).
		Append("link", amqp.String(r.Link)).
		Append("claim", amqp.Int64(r.Claim)).
		Append("highest", r.Highest.Value()).
		Append("new-series", amqp.String(r.NewSeries)))
}

// ParseLinkRequest reads what LinkRequest.Value wrote.
func ParseLinkRequest(value amqp.Value) (r LinkRequest, ok bool) {
	t, _ := value.Table()
	version, _ := t.Get("version")
	claim, _ := t.Get("claim")
	highest, _ := t.Get("highest")
	r.Claim, _ = claim.Int()
	r.Link, r.Highest, r.NewSeries = text(t, "link"), ParseMark(highest), text(t, "new-series")
	return r, version.Equivalent(amqp.Int64(1)) && r.Claim > 0 && r.NewSeries != "" && len(r.NewSeries) <= amqp.MaxShortString
}
