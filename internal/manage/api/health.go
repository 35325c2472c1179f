package api

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/session"
)

var healthRoutes = []route{
	{"GET", "health/checks/alarms", management, (*request).checkAlarms},
	{"GET", "health/checks/local-alarms", management, (*request).checkLocalAlarms},
	{"GET", "health/checks/virtual-hosts", management, (*request).checkReady},
	{"GET", "health/checks/is-in-service", management, (*request).checkReady},
	{"GET", "health/checks/ready-to-serve-clients", management, (*request).checkReady},
	{"GET", "health/checks/node-is-quorum-critical", management, (*request).checkQuorum},
	{"GET", "health/checks/port-listener/{port}", management, (*request).checkPort},
	{"GET", "health/checks/protocol-listener/{protocols}", management, (*request).checkProtocols},
	{"GET", "health/checks/certificate-expiration/{within}/{unit}", management, (*request).checkCertificate},
	{"GET", "aliveness-test/{vhost}", management, (*request).checkAliveness},
}

type details map[string]any

func (r *request) healthy(d details) error {
	d["status"] = "ok"
	return r.send(http.StatusOK, d)
}

func (r *request) unhealthy(reason string, d details) error {
	d["status"], d["reason"] = "failed", reason
	return r.send(http.StatusServiceUnavailable, d)
}

func alarmsOf(alarms []command.Alarm) []details {
	list := []details{}
	for _, alarm := range alarms {
		list = append(list, details{"node": alarm.NodeName, "resource": alarm.Resource})
	}
	return list
}

func (r *request) checkAlarms() error {
	return r.judgeAlarms("the cluster", paged.Read(r.Broker, command.View.Alarms))
}

func (r *request) checkLocalAlarms() error {
	own := filtered(slices.Values(paged.Read(r.Broker, command.View.Alarms)), func(a command.Alarm) bool { return a.NodeName == r.NodeName })
	return r.judgeAlarms("this node", slices.Collect(own))
}

func (r *request) judgeAlarms(where string, alarms []command.Alarm) error {
	if len(alarms) > 0 {
		return r.unhealthy("a resource alarm is in effect on "+where, details{"alarms": alarmsOf(alarms)})
	}
	return r.healthy(details{})
}

// checkReady stands for the vhosts too, which have no state apart from their node's.
func (r *request) checkReady() error {
	if err := r.Ready(); err != nil {
		return r.unhealthy(err.Error(), details{})
	}
	return r.healthy(details{})
}

// checkQuorum passes a single node, as RabbitMQ does: waiting would not help it.
func (r *request) checkQuorum() error {
	members, err := r.members()
	if err != nil {
		return err
	}
	voters, others := 0, 0
	for _, m := range members {
		if m.Voter {
			voters++
			if m.Running && m.Name != r.NodeName {
				others++
			}
		}
	}
	if voters > 1 && others <= voters/2 {
		return r.unhealthy(fmt.Sprintf("without this node, %d of %d would be running, which is no majority", others, voters), details{"queues": none})
	}
	return r.healthy(details{})
}

func (r *request) checkPort() error {
	port, err := strconv.Atoi(r.path["port"])
	if err != nil {
		return badRequest("the port must be a number")
	}
	ports := slices.Collect(mapped(slices.Values(r.Listeners), func(l Listener) int { return l.Port }))
	if !slices.Contains(ports, port) {
		return r.unhealthy("No active listener", details{"missing": port, "ports": ports})
	}
	return r.healthy(details{"port": port})
}

var protocolAliases = map[string]string{"amqp091": "amqp", "amqp0-9-1": "amqp", "amqps": "amqp/ssl", "prometheus": "http/prometheus"}

func (r *request) checkProtocols() error {
	active := slices.Collect(mapped(slices.Values(r.Listeners), func(l Listener) string { return l.Protocol }))
	for protocol := range strings.SplitSeq(strings.ToLower(r.path["protocols"]), ",") {
		if !slices.Contains(active, protocol) && !slices.Contains(active, protocolAliases[protocol]) {
			return r.unhealthy("No active listener", details{"missing": protocol, "protocols": active})
		}
	}
	return r.healthy(details{"protocols": active})
}

var daysIn = map[string]int{"days": 1, "weeks": 7, "months": 30, "years": 365}

func (r *request) checkCertificate() error {
	count, err := strconv.ParseUint(r.path["within"], 10, 16)
	days := daysIn[strings.ToLower(r.path["unit"])]
	if err != nil || days == 0 {
		return badRequest("give a number of days, weeks, months or years")
	}
	if r.CertificateExpiry == nil {
		return r.healthy(details{})
	}
	expiry, err := r.CertificateExpiry()
	if err != nil {
		return r.unhealthy(err.Error(), details{})
	}
	if expiry.Before(time.Now().AddDate(0, 0, int(count)*days)) {
		return r.unhealthy("the certificate expires on "+expiry.UTC().Format(time.RFC3339), details{})
	}
	return r.healthy(details{})
}

// checkAliveness sends a message through a queue of its own, which goes with its connection.
func (r *request) checkAliveness() error {
	if alarms := paged.Read(r.Broker, command.View.Alarms); len(alarms) > 0 {
		return r.judgeAlarms("the cluster", alarms)
	}
	queue := command.Queue{Name: "aliveness-test-" + rand.Text(), Exclusive: true}
	return r.withSession(func(ctx context.Context, client *session.Client) error {
		if _, err := client.Do(ctx, command.DeclareQueue{Queue: queue}); err != nil {
			return err
		}
		if _, err := client.Publish(ctx, command.Envelope{RoutingKey: []byte(queue.Name), Properties: []byte{0, 0}}); err != nil {
			return err
		}
		delivery, err := client.Get(ctx, queue.Name)
		if err != nil {
			return err
		}
		if delivery == nil {
			return r.unhealthy("a test message did not arrive", details{})
		}
		return r.healthy(details{})
	})
}
