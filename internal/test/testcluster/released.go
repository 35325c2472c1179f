package testcluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// The latest release, from which a cluster must be able to upgrade.
const (
	ReleasedCommit         = "f38da4e1c4d4aea388ab41a4ba6a63c52e9a73fb"
	ReleasedMachineVersion = 1

	// ReleasedName is the version that Released reports, which sets it apart from this source's build.
	ReleasedName     = "0.1.0-released"
	releasedVariable = "github.com/warren-broker/warren/internal/version.release"
)

// Released is the path of the latest release of warren, which is built once from git's history.
func Released(t testing.TB) string {
	t.Helper()
	path, err := buildReleasedOnce()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var buildReleasedOnce = sync.OnceValues(func() (string, error) {
	if binaryDir == "" {
		return "", errNoMain
	}
	return BuildReleased(binaryDir)
})

// BuildReleased builds the latest release in dir, and returns the binary's path.
func BuildReleased(dir string) (string, error) {
	source := filepath.Join(dir, "released-source")
	archive := filepath.Join(dir, "released.tar")
	path := filepath.Join(dir, "released")
	root, err := runTool("", "git", "rev-parse", "--show-toplevel")
	if err != nil {
		return "", err
	}
	if _, err := runTool(root, "git", "archive", "--output", archive, ReleasedCommit); err != nil {
		return "", fmt.Errorf("%w\na shallow clone needs 'git fetch --unshallow'", err)
	}
	if err := os.Mkdir(source, 0o700); err != nil {
		return "", err
	}
	if _, err := runTool(source, "tar", "-xf", archive); err != nil {
		return "", err
	}
	// With -trimpath, the build cache serves this folder although it is new each time.
	_, err = runTool(source, "go", "build", "-buildvcs=false", "-trimpath", "-ldflags", "-s -X "+releasedVariable+"="+ReleasedName, "-o", path, mainPackage)
	return path, err
}

func runTool(dir, name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return strings.TrimSpace(string(output)), nil
}
