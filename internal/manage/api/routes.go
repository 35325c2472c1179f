package api

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/warren-broker/warren/internal/amqp/jsontable"
)

// route is one verb on one path under /api. A segment in braces is a
// parameter. {vhost} is checked for the handler: see authorize.
type route struct {
	method, path string
	access       access
	handle       func(*request) error
}

// allRoutes joins the table of each route file.
func allRoutes() []route {
	return slices.Concat(
		sessionRoutes, overviewRoutes, featureRoutes, definitionRoutes,
		clusterRoutes, nodeRoutes, nodeMemoryRoutes, healthRoutes, capacityRoutes, placementRoutes,
		vhostRoutes, userRoutes, loginRoutes, permissionRoutes, limitRoutes, policyRoutes, parameterRoutes, federationRoutes,
		connectionRoutes, channelRoutes, consumerRoutes, mqttRoutes,
		queueRoutes, exchangeRoutes, bindingRoutes, messageRoutes, explainRoutes, redriveRoutes, deadLetterRoutes,
		doctorRoutes, auditRoutes, traceRoutes, forecastRoutes, restoreRoutes,
	)
}

func rawPath(u *url.URL) string { return cmp.Or(u.RawPath, u.EscapedPath()) }

// find picks a request's route and sets its parameters. Of two paths that
// fit, the one with the earlier fixed segment wins.
func (s *Server) find(r *request, path string) (*route, error) {
	segments := strings.Split(strings.TrimSuffix(path, "/"), "/")
	for i := range segments {
		var err error
		segments[i], err = url.PathUnescape(segments[i])
		if err != nil {
			return nil, badRequest("the path is not percent-encoded properly")
		}
	}
	method := r.http.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	var best *route
	var allowed []string
	for i := range s.routes {
		switch candidate := &s.routes[i]; {
		case !candidate.fits(segments):
		case candidate.method != method:
			allowed = append(allowed, candidate.method)
		case best == nil || candidate.path < best.path: // "{" sorts after every letter
			best = candidate
		}
	}
	switch {
	case best != nil:
		return best, r.setParameters(best.path, segments)
	case allowed == nil:
		return nil, errNotFound
	default:
		r.w.Header().Set("Allow", strings.Join(allowed, ", "))
		return nil, &failure{http.StatusMethodNotAllowed, "method_not_allowed", "use " + strings.Join(allowed, " or ")}
	}
}

func (rt *route) fits(segments []string) bool {
	i := 0
	for want := range strings.SplitSeq(rt.path, "/") {
		if i == len(segments) || !segmentFits(want, segments[i]) {
			return false
		}
		i++
	}
	return i == len(segments) && segments[i-1] != ""
}

// segmentFits lets only the default exchange go by an empty name.
func segmentFits(want, segment string) bool {
	return want == segment || want == "{exchange}" || want[0] == '{' && segment != ""
}

func (r *request) setParameters(path string, segments []string) error {
	r.path = map[string]string{}
	for i, segment := range strings.Split(path, "/") {
		name, isParameter := strings.CutPrefix(strings.TrimSuffix(segment, "}"), "{")
		if !isParameter {
			continue
		}
		r.path[name] = cmp.Or(segments[i], defaultExchange)
		if !utf8.ValidString(segments[i]) {
			return badRequest("the name %.255q is not UTF-8", segments[i])
		}
		// A properties key is an encoded routing key, and so can be longer than one.
		if err := jsontable.CheckShort("a name", segments[i]); err != nil && name != "properties_key" {
			return invalid(err)
		}
	}
	r.vhost = r.path["vhost"]
	return nil
}
