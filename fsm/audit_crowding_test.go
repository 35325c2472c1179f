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

func TestARepeatedSettingCrowdsOutNoAdministration(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	ann := command.Actor{User: "ann"}
	policy := command.PutPolicy{VHost: "/", Name: "p", Pattern: ".*", ApplyTo: "queues", Definition: arguments("max-length", 9)}
	c.must(command.Attribute(command.PutUser{User: command.User{Name: "bob"}}, ann))
	for range maxAuditRecords + 1 {
		c.buffer.Add(1, command.Attribute(policy, ann))
	}
	policy.Definition = arguments("max-length", 8)
	c.must(command.Attribute(policy, ann))
	if kept := c.audit.Records[administration]; len(kept) != 3 || kept[0].Action != "user.create" {
		t.Errorf("%d records of administration, the first %+v", len(kept), kept[0])
	}
}
