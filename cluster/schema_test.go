package cluster

import (
	"slices"
	"testing"

	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/test/schema"
)

func callRecords[Request, Response any](call peer.Method[Request, Response], since uint32) []schema.Record {
	return []schema.Record{schema.Of[Request](string(call)+" request", since), schema.Of[Response](string(call)+" answer", since)}
}

func TestReleasedPeerCallsKeepTheirSchema(t *testing.T) {
	records := slices.Concat(
		callRecords(statusCall, 1), callRecords(conditionCall, 1), callRecords(promiseCall, 1), callRecords(hashCall, 1),
		callRecords(dismissCall, 1), callRecords(setDrainedCall, 1),
		callRecords(joinCall, 1), callRecords(readIndexCall, 1), callRecords(slowestCall, 1),
		callRecords(markCall, 1), callRecords(removeCall, 1), callRecords(resizeCall, 1), callRecords(transferCall, 1), callRecords(drainCall, 1),
		callRecords(seenCall, 2), callRecords(entrySumCall, 2),
	)
	n, err := newNode(loneConfig(t, "n"))
	must(t, err)
	for name := range n.methods() {
		if !slices.ContainsFunc(records, func(r schema.Record) bool { return r.Name == name+" request" }) {
			t.Errorf("the call %q is missing from this test", name)
		}
	}
	records = append(records, schema.Of[report](string(leaderService)+" report", 1))
	schema.Schema{File: "peer.txt", Encoding: schema.JSON, Newest: command.MachineVersion, Records: records}.Check(t)
}

func TestTheReleasedIdentityKeepsItsSchema(t *testing.T) {
	records := []schema.Record{
		schema.Of[identity]("identity", 1),
		schema.Of[progress]("progress", 2),
	}
	schema.Schema{File: "identity.txt", Encoding: schema.JSON, Newest: command.MachineVersion, Records: records}.Check(t)
}
