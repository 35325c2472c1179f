package api

import (
	"encoding/json"
	"iter"
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
	"github.com/warren-broker/warren/internal/manage/api/listing"
)

var shovelRoutes = []route{
	{"GET", "shovels", monitoringOrPolicymaker, (*request).listShovels},
	{"GET", "shovels/{vhost}", monitoringOrPolicymaker, (*request).listShovels},
	{"GET", "shovels/vhost/{vhost}/{name}", monitoringOrPolicymaker, (*request).getShovel},
	{"DELETE", "shovels/vhost/{vhost}/{name}", policymaker, (*request).deleteShovel},
	{"DELETE", "shovels/vhost/{vhost}/{name}/restart", monitoring, (*request).restartShovel},
	{"PUT", "parameters/shovel/{vhost}/{name}", policymaker, (*request).putShovel},
}

var shovelFields = slices.Concat(progressFields, listing.Fields[links.Report]{
	fixed[links.Report]("type", "dynamic"),
	field("name", func(l *links.Report) any { return l.Shovel.Name }),
	field("state", shovelState),
	field("reason", presentError),
	field("src_uri", func(l *links.Report) any { return l.URI }),
	field("dest_uri", func(l *links.Report) any { return l.DestURI }),
}, endFields("src_", func(s *links.Shovel) *links.End { return &s.Source }),
	endFields("dest_", func(s *links.Shovel) *links.End { return &s.Dest }))

func endFields(prefix string, end func(*links.Shovel) *links.End) listing.Fields[links.Report] {
	return listing.Fields[links.Report]{
		fixed[links.Report](prefix+"protocol", "amqp091"),
		field(prefix+"queue", func(l *links.Report) any {
			if queue := end(l.Shovel).Queue; queue != "" {
				return queue
			}
			return listing.Absent
		}),
		field(prefix+"exchange", func(l *links.Report) any { return optionalText(end(l.Shovel).Exchange) }),
		field(prefix+"exchange_key", func(l *links.Report) any { return optionalText(end(l.Shovel).Key) }),
	}
}

func optionalText(text *string) any {
	if text == nil {
		return listing.Absent
	}
	return *text
}

// shovelState has RabbitMQ's word for a shovel that has failed and will try again.
func shovelState(l *links.Report) any {
	if l.State == links.Failing {
		return "terminated"
	}
	return l.State
}

func (r *request) shovels() iter.Seq[links.Report] {
	return r.reports(func(l links.Report) bool { return l.Shovel != nil && r.selects("name", l.Shovel.Name) })
}

func (r *request) listShovels() error { return sendList(r, shovelFields, r.shovels()) }

func (r *request) getShovel() error { return sendFirst(r, shovelFields, r.shovels()) }

func (r *request) restartShovel() error { return r.restartFirst(r.shovels()) }

func (r *request) deleteShovel() error {
	return r.deleted(r.administer(command.DeleteParameter{VHost: r.vhost, Component: links.ShovelComponent, Name: r.path["name"]}))
}

func (r *request) putShovel() error {
	return r.putLinkParameter(links.ShovelComponent, func(value json.RawMessage) (bool, error) {
		shovel, _ := links.ParseShovel(value)
		return r.mayEnter(slices.Concat(shovel.Source.URIs, shovel.Dest.URIs))
	})
}
