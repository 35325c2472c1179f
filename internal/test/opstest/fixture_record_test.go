//go:build record

package opstest

import (
	"fmt"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

// TestRecordRelease writes the fixtures of this build's machine version. Run it
// once, at the commit that is released.
func TestRecordRelease(t *testing.T) {
	release := fmt.Sprint("testdata/v", command.MachineVersion)
	n := writeFixtures(t, "", release+"/data", release+"/cluster.backup")
	expectEmpty(t, n.Channel(), timedQueues...) // or the timers were not pending in the fixtures
}
