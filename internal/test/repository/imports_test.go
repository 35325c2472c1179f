package repository

import (
	"path"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// depguard lets a file that no rule names import anything.
func TestEveryPackageHasARuleForItsImports(t *testing.T) {
	var config struct {
		Linters struct {
			Settings struct {
				Depguard struct {
					Rules map[string]struct{ Files []string }
				}
			}
		}
	}
	if err := yaml.Unmarshal([]byte(read(t, ".golangci.yml")), &config); err != nil {
		t.Fatal(err)
	}
	var patterns []string
	for name, rule := range config.Linters.Settings.Depguard.Rules {
		if name != "purity" { // it allows all of the project's packages
			patterns = append(patterns, rule.Files...)
		}
	}
	reported := map[string]bool{}
	for _, file := range filesEnding(t, ".go") {
		covered := slices.ContainsFunc(patterns, func(pattern string) bool { return covers(pattern, "${base-path}/"+file) })
		if folder := path.Dir(file); !covered && !reported[folder] {
			reported[folder] = true
			t.Errorf("no depguard rule in .golangci.yml covers %s", folder)
		}
	}
}

func covers(pattern, file string) bool {
	if folder, deep := strings.CutSuffix(pattern, "**"); deep {
		return strings.HasPrefix(file, folder)
	}
	matched, _ := path.Match(pattern, file)
	return matched
}
