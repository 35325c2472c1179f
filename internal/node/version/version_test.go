package version

import (
	"runtime/debug"
	"testing"
)

func TestDescribe(t *testing.T) {
	for _, c := range []struct {
		release, module string
		want            Build
		number          string
	}{
		{"", "(devel)", Build{next + "-dev", "unknown"}, next},
		{"", "v0.0.0-20260102030405-0123456789ab", Build{next + "-dev", "0123456789ab"}, next},
		{"", "v1.2.3", Build{"1.2.3", "tag v1.2.3"}, "1.2.3"},
		{"v2.0.0-rc.1", "(devel)", Build{"2.0.0-rc.1", "unknown"}, "2.0.0"},
	} {
		got := describe(c.release, &debug.BuildInfo{Main: debug.Module{Version: c.module}})
		if got != c.want || got.Number() != c.number {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
