package api

import (
	"net/http"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/manage/api/listing"
)

// featureRoutes tell tools what they may rely on.
var featureRoutes = []route{
	{"GET", "version", management, (*request).getVersion},
	{"GET", "feature-flags", management, (*request).listFeatureFlags},
	{"PUT", "feature-flags/{name}/enable", administrator, (*request).enableFeatureFlag},
	{"GET", "deprecated-features", management, (*request).listNothing},
	{"GET", "deprecated-features/used", management, (*request).listNothing},
}

// none is the empty list.
var none = []struct{}{}

func (r *request) listNothing() error { return r.send(http.StatusOK, none) }

func (r *request) getVersion() error { return r.send(http.StatusOK, amqp.RabbitMQVersion) }

type featureFlag struct{ name, description string }

// featureFlags are those of RabbitMQ's that name something which a client can see here. All are always on.
var featureFlags = []featureFlag{
	{"detailed_queues_endpoint", "The route queues/detailed"},
	{"drop_unroutable_metric", "Unroutable messages are counted"},
	{"empty_basic_get_metric", "Gets from an empty queue are counted"},
	{"implicit_default_bindings", "Every queue is bound to the default exchange"},
	{"maintenance_mode_status", "A node can be drained"},
	{"quorum_queue", "Queues of the type quorum"},
	{"stream_filtering", "A stream's consumer can filter"},
	{"stream_queue", "Queues of the type stream"},
	{"user_limits", "Limits on a user's connections and channels"},
	{"virtual_host_metadata", "A vhost has a description, tags and a default queue type"},
}

func (r *request) listFeatureFlags() error {
	type F = featureFlag
	return sendList(r, listing.Fields[F]{
		field("name", func(f *F) any { return f.name }),
		field("desc", func(f *F) any { return f.description }),
		fixed[F]("doc_url", ""), fixed[F]("state", "enabled"), fixed[F]("stability", "required"), fixed[F]("provided_by", "rabbit"),
	}, slices.Values(featureFlags))
}

func (r *request) enableFeatureFlag() error {
	if err := r.decodeNothing(); err != nil {
		return err
	}
	if !slices.ContainsFunc(featureFlags, func(f featureFlag) bool { return f.name == r.path["name"] }) {
		return badRequest("unsupported")
	}
	return r.done(http.StatusNoContent)
}
