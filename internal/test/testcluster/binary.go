package testcluster

import (
	"errors"
	"flag"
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

var errNoMain = errors.New("TestMain must call testcluster.Main")

// Main runs a package's tests, and then deletes the binary. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	binaryDir, err = os.MkdirTemp("", "warren-testcluster-")
	if err != nil {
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
		return "", errNoMain
	}
	path := filepath.Join(binaryDir, "warren")
	if err := build(path); err != nil {
		return "", err
	}
	return path, readSourceFolders()
})

// build writes warren to path. It has the race detector if the tests have it.
func build(path string) error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags", "-s", "-o", path)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		cmd.Args = append(cmd.Args, "-race")
	}
	// The profile would have every package compiled again, which only benchmarks are worth.
	if flag.Lookup("test.bench").Value.String() == "" {
		cmd.Args = append(cmd.Args, "-pgo=off")
	}
	cmd.Args = append(cmd.Args, mainPackage)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build warren: %w\n%s", err, output)
	}
	return nil
}

// readSourceFolders shows go test what the result depends on. It would otherwise
// repeat a cached pass after a change to the broker.
func readSourceFolders() error {
	const ownFolders = `{{if and .Module .Module.Main}}{{.Dir}}{{end}}`
	folders, err := exec.Command("go", "list", "-buildvcs=false", "-pgo=off", "-deps", "-f", ownFolders, mainPackage).Output()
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
