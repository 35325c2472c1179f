package fsm

import (
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestPollingOverHTTPCrowdsOutNoAdministration(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	ann := command.Actor{User: "ann"}
	c.must(command.Attribute(command.PutUser{User: command.User{Name: "bob"}}, ann))
	for range maxAuditRecords {
		c.buffer.Add(1, command.Attribute(command.NoteAct{Action: "queue.get", Object: "q", Messages: 1}, ann))
	}
	c.must()
	if lines := c.auditLines(); len(lines) != 1+maxAuditRecords || lines[0] != "ann user.create bob 0" {
		t.Errorf("%d records, the first %q", len(lines), lines[0])
	}
}
