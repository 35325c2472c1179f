package api

import (
	"net/http"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/manage/api/explain"
)

var explainRoutes = []route{
	{"POST", "exchanges/{vhost}/{exchange}/explain", management, (*request).explainPublish},
	{"GET", "exchanges/{vhost}/{exchange}/unroutable", management, (*request).listUnroutable},
}

func (r *request) explain(routingKey string, properties amqp.Properties) (explain.Result, error) {
	ctx, cancel := r.bounded()
	defer cancel()
	return explain.Route(ctx, r.Broker, r.vhost, r.exchange(), routingKey, &properties)
}

// explainPublish takes the body of a publish too, so that a form can send either.
func (r *request) explainPublish() error {
	var body struct {
		RoutingKey string `json:"routing_key"`
		Headers    jsontable.Table
		givenProperties
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	if err := jsontable.CheckShort("routing_key", body.RoutingKey); err != nil {
		return invalid(err)
	}
	if body.Headers != nil {
		body.Properties.Headers = amqp.Table(body.Headers)
		body.Properties.Flags |= amqp.HasHeaders
	}
	properties, err := r.propertiesOf(body.givenProperties)
	if err != nil {
		return err
	}
	result, err := r.explain(body.RoutingKey, properties)
	if err != nil {
		return err
	}
	return r.send(http.StatusOK, result)
}

type unroutable struct {
	Timestamp      int64                 `json:"timestamp"`
	RoutingKey     string                `json:"routing_key"`
	Headers        jsontable.Table       `json:"headers"`
	TypedHeaders   jsontable.TypedFields `json:"typed_headers,omitempty"`
	HeadersDropped bool                  `json:"headers_dropped"`
	Explanation    *explain.Result       `json:"explanation,omitempty"`
}

// listUnroutable explains the samples itself on request.
func (r *request) listUnroutable() error {
	if err := r.mayRead("exchange", r.path["exchange"]); err != nil {
		return err
	}
	explained, err := r.flag("explain")
	if err != nil {
		return err
	}
	exchange, err := r.pathExchange()
	if err != nil {
		return err
	}
	samples := []unroutable{}
	for _, s := range slices.Backward(exchange.Unroutable) {
		sample := unroutable{
			Timestamp: int64(s.Wall), RoutingKey: s.RoutingKey,
			Headers: jsontable.Table(s.Headers), TypedHeaders: jsontable.TypedFieldsOf(s.Headers), HeadersDropped: s.Truncated,
		}
		if explained {
			result, err := r.explain(s.RoutingKey, amqp.Properties{Headers: s.Headers})
			if err != nil {
				return err
			}
			sample.Explanation = &result
		}
		samples = append(samples, sample)
	}
	return r.send(http.StatusOK, samples)
}
