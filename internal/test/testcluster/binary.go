package testcluster

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

const mainPackage = "github.com/warren-broker/warren/cmd/warren"

var binaryDir string

// Main runs a package's tests, and then deletes the binary. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if binaryDir, err = os.MkdirTemp("", "warren-testcluster-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(binaryDir)
	m.Run()
}

// Binary is the path of warren, which is built once.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildOnce()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var buildOnce = sync.OnceValues(func() (string, error) {
	if binaryDir == "" {
		return "", errors.New("TestMain must call testcluster.Main")
	}
	path := filepath.Join(binaryDir, "warren")
	if err := Build(path, "-ldflags", "-s"); err != nil {
		return "", err
	}
	return path, readSourceFolders()
})

// Build writes warren to path. It has the race detector if the tests have it,
// unless PLAIN_NODES names their package.
func Build(path string, flags ...string) error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		testedPackage := strings.TrimSuffix(filepath.Base(info.Path), ".test")
		if slices.Contains(strings.Fields(os.Getenv("PLAIN_NODES")), testedPackage) {
			cmd.Env = append(os.Environ(), "CGO_ENABLED=0") // as released
		} else {
			cmd.Args = append(cmd.Args, "-race")
		}
	}
	cmd.Args = slices.Concat(cmd.Args, flags, []string{mainPackage})
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build warren: %w\n%s", err, output)
	}
	return nil
}

// readSourceFolders shows go test what the result depends on. It would otherwise
// repeat a cached pass after a change to the broker.
func readSourceFolders() error {
	const ownFolders = `{{if and .Module .Module.Main}}{{.Dir}}{{end}}`
	folders, err := exec.Command("go", "list", "-buildvcs=false", "-deps", "-f", ownFolders, mainPackage).Output()
	if err != nil {
		return fmt.Errorf("list warren's packages: %w", err)
	}
	for line := range strings.Lines(string(folders)) {
		if _, err := os.ReadDir(strings.TrimSpace(line)); err != nil {
			return err
		}
	}
	return nil
}
