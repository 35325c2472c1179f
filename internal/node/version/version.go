// Package version says which build of Warren is running.
//
// It imports none of the project's packages.
package version

import (
	"cmp"
	"regexp"
	"runtime/debug"
	"strings"
)

// next is the version of a build that is not a release.
const next = "0.1.0"

// release is set by the linker, for a build of a release from an archive.
var release string

var (
	numberPattern = regexp.MustCompile(`^\d+\.\d+\.\d+`)
	pseudoPattern = regexp.MustCompile(`\d{14}-([0-9a-f]{12})`)
)

// Build describes a binary.
type Build struct {
	Version string // such as 1.2.3, 1.2.3-rc.1 or 1.2.3-dev
	Commit  string
}

// Current describes the running binary.
func Current() Build {
	info, _ := debug.ReadBuildInfo()
	return describe(release, cmp.Or(info, &debug.BuildInfo{}))
}

// Number is the plain x.y.z, which clients parse.
func (b Build) Number() string { return cmp.Or(numberPattern.FindString(b.Version), next) }

func describe(release string, info *debug.BuildInfo) Build {
	b := Build{Version: next + "-dev", Commit: "unknown"}
	module := strings.TrimPrefix(info.Main.Version, "v")
	// After 'go install', the module's version is the only trace of the commit.
	if pseudo := pseudoPattern.FindStringSubmatch(module); pseudo != nil {
		b.Commit = pseudo[1]
	} else if numberPattern.MatchString(module) {
		b.Version, b.Commit = module, "tag v"+module // Go records no hash for a tag
	}
	b.Version = cmp.Or(strings.TrimPrefix(release, "v"), b.Version)
	modified := ""
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			b.Commit = setting.Value[:min(12, len(setting.Value))]
		case setting.Key == "vcs.modified" && setting.Value == "true":
			modified = "+modified"
		}
	}
	b.Commit += modified
	return b
}
