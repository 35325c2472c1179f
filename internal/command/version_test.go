package command

import (
	"strings"
	"testing"
)

func TestACommandIsRefusedUntilItsOpAndFieldsAreInForce(t *testing.T) {
	for _, test := range []struct {
		command Command
		since   uint32
	}{
		{PurgeQueue{Name: "q"}, 1},
		{&PurgeQueue{Name: "q", DeadLetters: true}, 2},
		{PutVHost{VHost: VHost{Protected: true}}, 2},
		{RenewPrincipal{}, 2},
	} {
		var b Buffer
		b.Add(1, test.command)
		if b.Needs() != test.since || CheckInForce(test.command, test.since) != nil {
			t.Errorf("%+v needs version %d, not %d", test.command, b.Needs(), test.since)
		}
		if err := CheckInForce(test.command, test.since-1); err == nil || !strings.Contains(err.Text, "finish the upgrade") {
			t.Errorf("%+v is too early, and got %v", test.command, err)
		}
	}
}
