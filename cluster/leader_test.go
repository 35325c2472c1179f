package cluster

import (
	"testing"

	"github.com/hashicorp/raft"
)

func TestAStartIsColdOnlyIfAMajoritySaysSo(t *testing.T) {
	servers := []raft.Server{{ID: "a"}, {ID: "b"}, {ID: "c"}, {ID: "learner", Suffrage: raft.Nonvoter}}
	for name, test := range map[string]struct {
		answers     map[string]status
		cold, known bool
	}{
		"the others are slow":      {map[string]status{"a": {}}, false, false},
		"only a non-voter answers": {map[string]status{"a": {}, "learner": {}}, false, false},
		"a majority has restarted": {map[string]status{"a": {}, "b": {}}, true, true},
		"one has stayed up":        {map[string]status{"a": {}, "b": {}, "c": {HeldEpoch: true}}, false, true},
	} {
		if cold, known := judgeStart(servers, test.answers); cold != test.cold || known != test.known {
			t.Errorf("%s: cold is %t, and known is %t", name, cold, known)
		}
	}
}
