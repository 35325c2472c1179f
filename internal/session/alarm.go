package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/command"
)

// Alarm is the cluster's resource alarms. While there is one, no client may publish.
type Alarm struct {
	Reason string // for a blocked client, such as "low on disk"
	first  command.Alarm
}

// ReadAlarm returns nil if clients may publish.
func ReadAlarm(state command.Querier) *Alarm {
	var alarms []command.Alarm
	state.Query(func(view command.View) { alarms = view.Alarms() })
	if len(alarms) == 0 {
		return nil
	}
	var resources []string
	for _, alarm := range alarms {
		resources = append(resources, string(alarm.Resource))
	}
	slices.Sort(resources)
	return &Alarm{Reason: "low on " + strings.Join(slices.Compact(resources), " & "), first: alarms[0]}
}

// Error is for a publisher that is refused, since it cannot wait.
func (a *Alarm) Error() string {
	return fmt.Sprintf("publishing is blocked: node %s is low on %s", a.first.NodeName, a.first.Resource)
}
