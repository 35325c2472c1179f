package definitions

import (
	"bufio"
	"encoding/json"
	"io"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
)

// The components under which a document carries what is not a parameter here.
const (
	operatorPolicyComponent = "operator_policy"
	vhostLimitsComponent    = "vhost-limits"
)

type exporter struct {
	state  command.Querier
	out    *bufio.Writer
	vhosts []command.VHostInfo
	single bool
	first  bool // of a list
	err    error

	// written keeps a binding out unless both of its ends are in the document,
	// whatever was declared in between.
	written map[end]bool
}

type end struct {
	vhost, name string
	exchange    bool
}

// Export writes the definitions of one vhost, or with "" of the cluster, an entry to a line.
func Export(w io.Writer, state command.Querier, vhost, productVersion string) error {
	e := exporter{state: state, out: bufio.NewWriter(w), single: vhost != "", written: map[end]bool{}}
	var users []command.UserInfo
	state.Query(func(v command.View) { e.vhosts, users = v.VHosts(), v.Users() })
	if e.single {
		e.vhosts = slices.DeleteFunc(slices.Clone(e.vhosts), func(v command.VHostInfo) bool { return v.Name != vhost })
	}
	e.text(`{"rabbit_version":"` + amqp.RabbitMQVersion + `","rabbitmq_version":"` + amqp.RabbitMQVersion + `","product_name":"Warren","product_version":`)
	e.text(string(jsontable.AppendString(nil, productVersion)))
	if !e.single {
		e.access(users)
	}
	e.perVHost("parameters", e.parameters)
	e.perVHost("policies", e.policies)
	e.perVHost("queues", e.queues)
	e.perVHost("exchanges", e.exchanges)
	e.perVHost("bindings", e.bindings)
	e.text("}\n")
	if e.err != nil {
		return e.err
	}
	return e.out.Flush()
}

// text leaves errors to the writer's Flush.
func (e *exporter) text(text string) { _, _ = e.out.WriteString(text) }

func (e *exporter) list(name string, fill func()) {
	e.text(",\n\"" + name + "\":[")
	e.first = true
	fill()
	e.text("]")
}

func (e *exporter) perVHost(name string, fill func(command.VHostInfo)) {
	e.list(name, func() {
		for _, vhost := range e.vhosts {
			fill(vhost)
		}
	})
}

func (e *exporter) encode(value any) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil {
		e.err = err
	}
	return encoded
}

func (e *exporter) add(entry any) {
	if !e.first {
		e.text(",")
	}
	e.first = false
	e.text("\n  " + string(e.encode(entry)))
}

// label is an entry's vhost field.
func (e *exporter) label(vhost command.VHostInfo) string {
	if e.single {
		return ""
	}
	return vhost.Name
}

func (e *exporter) access(users []command.UserInfo) {
	exported := map[string]bool{}
	e.list("users", func() {
		for _, user := range users {
			exported[user.Name] = true
			e.add(UserOf(user))
		}
	})
	e.perVHost("vhosts", func(vhost command.VHostInfo) { e.add(VHostOf(vhost.VHost)) })
	e.perVHost("permissions", func(vhost command.VHostInfo) {
		for _, p := range paged.Read(e.state, func(v command.View) []command.Permission { return v.Permissions(vhost.Name) }) {
			if exported[p.User] {
				e.add(PermissionOf(p))
			}
		}
	})
	e.perVHost("topic_permissions", func(vhost command.VHostInfo) {
		for _, p := range paged.Read(e.state, func(v command.View) []command.TopicPermission { return v.TopicPermissions(vhost.Name) }) {
			if exported[p.User] {
				e.add(TopicPermissionOf(p))
			}
		}
	})
	e.list("global_parameters", func() {
		for _, p := range paged.Read(e.state, GlobalParameters) {
			e.add(p)
		}
	})
}

func (e *exporter) policiesIn(vhost command.VHostInfo) []command.Policy {
	return paged.Read(e.state, func(v command.View) []command.Policy { return v.Policies(vhost.Name) })
}

func (e *exporter) parameters(vhost command.VHostInfo) {
	for _, p := range paged.Read(e.state, func(v command.View) []command.Parameter { return v.Parameters(vhost.Name) }) {
		if p.Component != links.MigrationComponent { // a copy of the cluster must not take part in it
			e.add(Parameter{VHost: e.label(vhost), Component: p.Component, Name: p.Name, Value: p.Value, Maker: p.Maker})
		}
	}
	for _, p := range e.policiesIn(vhost) {
		if p.Operator {
			e.add(Parameter{VHost: e.label(vhost), Component: operatorPolicyComponent, Name: p.Name, Value: e.encode(policyOf(p))})
		}
	}
	if len(vhost.Quotas) > 0 {
		e.add(Parameter{VHost: e.label(vhost), Component: vhostLimitsComponent, Name: "limits", Value: e.encode(vhost.Quotas)})
	}
}

func (e *exporter) policies(vhost command.VHostInfo) {
	for _, p := range e.policiesIn(vhost) {
		if !p.Operator {
			entry := policyOf(p)
			entry.VHost, entry.Name = e.label(vhost), p.Name
			e.add(entry)
		}
	}
}

func (e *exporter) queues(vhost command.VHostInfo) {
	for q := range paged.Queues(e.state, vhost.Name) {
		purpose, _ := q.Arguments.Get("x-internal-purpose")
		if q.Exclusive || q.OfMQTT || reserved(q.Name) || string(purpose.Data) == command.HeirPurpose {
			continue
		}
		e.written[end{vhost.Name, q.Name, false}] = true
		e.add(Queue{
			Name: q.Name, VHost: e.label(vhost), Type: q.Type.String(), Durable: jsontable.Bool(q.Durable), AutoDelete: jsontable.Bool(q.AutoDelete),
			Arguments: jsontable.Table(withType(q.Queue, q.Type.String(), vhost.DefaultQueueType)), FormerArguments: FormerArguments(&q),
		})
	}
}

// withType names a queue's type in its arguments, if it would get another without.
func withType(q command.Queue, queueType, defaultType string) amqp.Table {
	if _, named := q.Arguments.Get(queueTypeArgument); named || queueType == "" || queueType == typeOf(q, defaultType) {
		return q.Arguments
	}
	return slices.Clone(q.Arguments).Append(queueTypeArgument, amqp.String(queueType))
}

func (e *exporter) exchanges(vhost command.VHostInfo) {
	for x := range paged.Exchanges(e.state, vhost.Name) {
		e.written[end{vhost.Name, x.Name, true}] = true
		if x.Name != "" && !reserved(x.Name) {
			e.add(Exchange{
				Name: x.Name, VHost: e.label(vhost), Type: x.Type, Durable: jsontable.Bool(x.Durable),
				AutoDelete: jsontable.Bool(x.AutoDelete), Internal: jsontable.Bool(x.Internal), Arguments: jsontable.Table(x.Arguments),
			})
		}
	}
}

func (e *exporter) bindings(vhost command.VHostInfo) {
	for b := range paged.Bindings(e.state, vhost.Name) {
		if e.written[end{vhost.Name, b.Source, true}] && e.written[end{vhost.Name, b.Destination, b.ToExchange}] {
			e.add(Binding{
				Source: b.Source, VHost: e.label(vhost), Destination: b.Destination, DestinationType: DestinationType(b.ToExchange),
				RoutingKey: b.RoutingKey, Arguments: jsontable.Table(b.Arguments),
			})
		}
	}
}
