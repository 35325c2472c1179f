package fsm

import (
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestLookAroundAnywhereWaitsForItsVersion(t *testing.T) {
	for _, text := range []string{
		`a(?!b)`, `^(?!a)b|c`, `^a*(?!b)`, `^a(?!b)*`, `a|b(?<!c)$`, `(?i)a(?<!A)$`, `.*(?<!b)c`, `^((?!a)(?!b).)*$`, `^(.*(?<![Ee]rror))?$`,
		"^(?!a" + strings.Repeat("|a", maxLookAroundSplits) + ")",
	} {
		for _, version := range []uint32{1, command.MachineVersion} {
			m := newClient(t, command.DefaultLimits()).Machine
			m.state.MachineVersion = version
			_, policy := m.putPolicy(command.Policy{VHost: "/", Name: "p", Pattern: text, ApplyTo: "all", Definition: arguments("max-length", 1)})
			_, upstreams := m.putPolicy(command.Policy{VHost: "/", Name: "p", ApplyTo: "all", Definition: arguments("federation-upstream-pattern", text)})
			_, permission := m.putPermission(command.Permission{VHost: "/", User: "guest", Read: text})
			_, topic := m.putTopicPermission(command.TopicPermission{VHost: "/", User: "guest", Exchange: "x", Write: text})
			for i, refused := range []bool{policy != nil, upstreams != nil, permission != nil, topic != nil} {
				if refused != (version == 1) {
					t.Errorf("version %d, use %d of %.30q: refused is %v", version, i, text, refused)
				}
			}
		}
	}
}
