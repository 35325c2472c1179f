package api

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

const (
	forecastPage = 256

	// maxForecastQueues bounds the list in an answer. Its totals cover all.
	maxForecastQueues = 1000
)

var forecastRoutes = []route{
	{"POST", "policies/{vhost}/{name}/dry-run", policymaker, policies.put},
	{"POST", "policies/{vhost}/{name}/deletion/dry-run", policymaker, policies.delete},
	{"POST", "operator-policies/{vhost}/{name}/dry-run", administrator, operatorPolicies.put},
	{"POST", "operator-policies/{vhost}/{name}/deletion/dry-run", administrator, operatorPolicies.delete},
	{"POST", "queues/{vhost}/{queue}/arguments/dry-run", management, (*request).setArguments},
}

// forecast is the answer to a dry run. Those queues that would lose most come first.
type forecast struct {
	DryRun       bool            `json:"dry_run"`
	QueueCount   int             `json:"queue_count"`
	Dropped      int64           `json:"dropped"`
	DeadLettered int64           `json:"dead_lettered"`
	Queues       []queueForecast `json:"queues"`
}

type queueForecast struct {
	Name         string `json:"name"`
	Messages     int64  `json:"messages"`
	PolicyBefore string `json:"policy_before"`
	PolicyAfter  string `json:"policy_after"`
	Dropped      int64  `json:"dropped"`
	DeadLettered int64  `json:"dead_lettered"`
	Refuses      bool   `json:"refuses_publishes"`
	ExpiresAfter int64  `json:"expires_after"`
}

func (q *queueForecast) atStake() int64 {
	if q.ExpiresAfter > 0 {
		return q.Messages
	}
	return q.Dropped + q.DeadLettered
}

func (f *forecast) add(queues ...command.Forecast) error {
	for _, q := range queues {
		excess, err := q.Excess()
		if err != nil {
			return err
		}
		row := queueForecast{
			Name: q.Queue, Messages: q.Messages, PolicyBefore: q.Before, PolicyAfter: q.After, Refuses: q.Refuses, ExpiresAfter: int64(q.ExpiresAfter),
		}
		if q.DeadLetters {
			row.DeadLettered = excess
		} else {
			row.Dropped = excess
		}
		row.Dropped += q.Discards
		f.QueueCount, f.Dropped, f.DeadLettered = f.QueueCount+1, f.Dropped+row.Dropped, f.DeadLettered+row.DeadLettered
		f.Queues = append(f.Queues, row)
	}
	slices.SortStableFunc(f.Queues, func(a, b queueForecast) int { return cmp.Compare(b.atStake(), a.atStake()) })
	f.Queues = f.Queues[:min(len(f.Queues), maxForecastQueues)]
	return nil
}

func (k policyKind) forecastDeletion(r *request) error {
	if err := r.decodeNothing(); err != nil {
		return err
	}
	for p := range k.selected(r) {
		p.Definition = nil
		return r.forecastPolicy(p)
	}
	return errNotFound
}

// forecastPolicy takes a policy without a definition for its deletion.
func (r *request) forecastPolicy(p command.Policy) error {
	defer r.Broker.Pin()()
	answer := forecast{DryRun: true, Queues: []queueForecast{}}
	for from, more := "", true; more; more = from != "" {
		if err := r.http.Context().Err(); err != nil {
			return err
		}
		var page []command.Forecast
		var refusal *amqp.Error
		r.Broker.Query(func(v command.View) { page, from, refusal = v.ForecastPolicy(p, from, forecastPage) })
		if refusal != nil {
			return refusal
		}
		if err := answer.add(page...); err != nil {
			return err
		}
	}
	return r.send(http.StatusOK, answer)
}

func (r *request) forecastArguments(change command.SetArguments) error {
	defer r.Broker.Pin()()
	var queue command.Forecast
	var refusal *amqp.Error
	r.Broker.Query(func(v command.View) { queue, refusal = v.ForecastArguments(r.vhost, change) })
	if refusal != nil {
		return refusal
	}
	answer := forecast{DryRun: true}
	if err := answer.add(queue); err != nil {
		return err
	}
	return r.send(http.StatusOK, answer)
}

// isDryRun tells a POST to a route that ends in /dry-run, or a change with the
// flag that an import has. Clients should prefer the first: a broker without dry
// runs refuses it, where it would ignore the flag and make the change.
func (r *request) isDryRun() (bool, error) {
	flagged, err := r.flag("dry_run")
	return flagged || r.http.Method == http.MethodPost, err
}
