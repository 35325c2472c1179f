package workload

import (
	"context"
	"errors"
	"math"
	"net/http"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

// thisCluster is the URI by which a shovel reaches its own cluster, without a socket.
var thisCluster = []string{"amqp://"}

// plainShovel has a destination that is never full, which the released build needs. So it can run through an upgrade.
func plainShovel(from Env) (Plan, error) {
	to := from.lastSite()
	return shovelPlan(from, to, from, math.MaxInt32, object{"src-uri": thisCluster, "dest-uri": to.Cluster.URIs()}), nil
}

// pushingShovel runs at its source. With one site, it reaches the destination through the same cluster's listeners.
// The destination is full most of the time.
func pushingShovel(from Env) (Plan, error) {
	to := from.lastSite()
	return shovelPlan(from, to, from, 6, object{"src-uri": thisCluster, "dest-uri": to.Cluster.URIs()}), nil
}

// pullingShovel runs at its destination, which is full now and then.
func pullingShovel(from Env) (Plan, error) {
	to := from.lastSite()
	return shovelPlan(from, to, to, 20, object{"src-uri": from.Cluster.URIs(), "dest-uri": thisCluster}), nil
}

// shovelPlan has a destination with a length limit, so the shovel has messages in hand. It may repeat them.
func shovelPlan(from, to, home Env, limit int, settings object) Plan {
	source, destination := from.Name+".from", from.Name+".to"
	settings["src-queue"], settings["dest-queue"], settings["reconnect-delay"] = source, destination, 1
	settings["src-predeclared"], settings["dest-predeclared"] = true, true
	reader := consumer{queue: destination, pause: 2 * stintPause}
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			return errors.Join(declareQueues(ch, source),
				to.WithChannel(func(ch *amqp.Channel) error { return declareQueue(ch, destination, refusingAt(limit)) }),
				home.Cluster.Any().API(context.Background(), http.MethodPut, "/api/parameters/shovel/%2F/"+from.Name, object{"value": settings}, nil))
		},
		Clients: []func(context.Context){
			from.client(publisher{key: source, targets: []string{destination}, perSecond: 8}.run), to.client(reader.run),
		},
		Finish:   inTurn(to.liftLimit(destination), to.drainAfter(from.expectGone(source), reader)),
		Drops:    map[string]string{destination: check.Refused},
		Checkers: check.AtLeastOnce,
		Counted:  history.Publish, MinPerSecond: 1,
	}
}
