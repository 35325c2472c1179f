package api

import (
	"fmt"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

const (
	certificateNotice = 30 * 24 * time.Hour

	// roleJoining is also that of a member that is not trusted with its vote.
	roleJoining = "joining"
)

// examineCluster tells whether this node is in touch with a majority.
func (e *examination) examineCluster() (hasMajority bool) {
	ctx, cancel := e.bounded()
	defer cancel()
	status, err := e.Operator.Status(ctx)
	hasMajority = err == nil && status.Quorum
	if !hasMajority {
		e.found(problem{
			Severity: critical, Kind: "no_majority", Node: e.NodeName, Next: "warren cluster status",
			Summary: fmt.Sprintf("Node %s is in touch with no majority, and serves no clients.", e.NodeName),
			Cause:   "Too many members are down or cut off. Start them with their data folders, or mend the network. Only if their disks are lost, use 'warren recover'.",
		})
	}
	for _, alarm := range paged.Read(e.Broker, command.View.Alarms) {
		e.found(problem{
			Severity: critical, Kind: "alarm", Node: alarm.NodeName, Next: "warren list queues --all-vhosts",
			Summary: "Publishers are blocked on every node.",
			Cause:   fmt.Sprintf("Node %s is low on %s. Consume or purge the largest backlog, or give the node more.", alarm.NodeName, alarm.Resource),
		})
	}
	if e.has(monitoring) {
		for i := range status.Members {
			e.examineMember(&status, &status.Members[i])
		}
		e.examineUpgrade(status.Upgrade)
		e.examineCertificate()
	}
	return hasMajority
}

func (e *examination) examineMember(status *ClusterStatus, m *Member) {
	p := problem{Severity: warning, Node: m.Name, Next: "warren cluster status"}
	switch {
	case !m.Running:
		p.Kind, p.Summary = "node_down", fmt.Sprintf("Node %s does not answer.", m.Name)
		p.Cause = "It is stopped or cut off. Read the last line of its log and start it, or replace it."
		if status.Quorum && status.FailuresTolerated == 0 {
			p.Cause += " The loss of one more node stops the cluster."
		}
	case m.Drained:
		p.Kind, p.Summary, p.Severity = "node_drained", fmt.Sprintf("Node %s takes no clients.", m.Name), notice
		p.Cause, p.Next = "It has been drained for maintenance.", commandLine("cluster resume", "", m.Name)
	case m.Role == roleJoining && m.Voter && !status.Quorum:
		p.Kind, p.Summary = "node_behind", fmt.Sprintf("Node %s runs, but does not vote.", m.Name)
		p.Cause = "It is starting, or its data folder is new or an older copy. It then votes only once it has caught up, so start the other members."
	case !m.CaughtUp && status.Quorum:
		p.Kind, p.Summary = "node_behind", fmt.Sprintf("Node %s is %d entries behind the leader.", m.Name, m.LagEntries)
		p.Cause = "It has just started or joined, or its disk, CPU or link is too slow."
	default:
		return
	}
	e.found(p)
}

func (e *examination) examineUpgrade(u Upgrade) {
	if !u.UnderWay {
		return
	}
	cause := "The machine version rises once every member runs the new build."
	if len(u.HeldBackBy) > 0 {
		cause = fmt.Sprintf("It waits for %s to run the new build. Until then, what is new in that build is refused.", strings.Join(u.HeldBackBy, ", "))
	}
	e.found(problem{Severity: warning, Kind: "upgrade", Summary: "An upgrade is not finished.", Cause: cause, Next: "warren cluster status"})
}

func (e *examination) examineCertificate() {
	if e.CertificateExpiry == nil {
		return
	}
	p := problem{Severity: warning, Kind: "certificate", Node: e.NodeName, Next: "warren doctor"}
	expiry, err := e.CertificateExpiry()
	const remedy = "Replace the files of tls-cert-file and tls-key-file on each node. It reads them without a restart."
	switch left := time.Until(expiry); {
	case err != nil:
		p.Summary, p.Cause = fmt.Sprintf("The certificate of node %s cannot be read.", e.NodeName), fmt.Sprintf("%v. %s", err, remedy)
	case left <= 0:
		p.Summary, p.Cause, p.Severity = fmt.Sprintf("The certificate of node %s has expired, so clients refuse it.", e.NodeName), remedy, critical
	case left < certificateNotice:
		p.Summary, p.Cause = fmt.Sprintf("The certificate of node %s expires at %s.", e.NodeName, expiry.UTC().Format(time.RFC3339)), remedy
	default:
		return
	}
	e.found(p)
}
