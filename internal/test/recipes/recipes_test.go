package recipes

import (
	"context"
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

const pagePath = "../../../docs/getting-started/recipes.md"

var (
	// A source file is a block of Go after the words "Save this as `NAME`".
	sourceFile = regexp.MustCompile("(?s)Save\\s+this\\s+as\\s+`(\\w+\\.go)`.*?```go\n(.*?)```")
	transcript = regexp.MustCompile("(?s)```console\n\\$ go run (.*?)\n(.*?)```")
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func TestRecipesPrintWhatThePageShows(t *testing.T) {
	text, err := os.ReadFile(pagePath)
	if err != nil {
		t.Fatal(err)
	}
	page := string(text)
	files, runs := sourceFile.FindAllStringSubmatch(page, -1), transcript.FindAllStringSubmatch(page, -1)
	if blocks := strings.Count(page, "```go\n"); len(runs) == 0 || len(files) != blocks || len(runs) != blocks-1 {
		t.Fatalf("the page has %d blocks of Go, %d file names and %d runs; want a name for each, and a run for each but main.go", blocks, len(files), len(runs))
	}
	dir := t.TempDir()
	for _, file := range files {
		save(t, filepath.Join(dir, file[1]), file[2])
	}

	n := testcluster.Start(t, 1).Nodes[0]
	for _, shown := range runs {
		t.Run(shown[1], func(t *testing.T) {
			t.Parallel()
			program := build(t, dir, strings.Fields(shown[1]))
			for range 2 { // a reader may run it again, so it must leave no message behind
				if got := run(t, program, n.URL()); got != shown[2] {
					t.Fatalf("it prints\n%swhere the page shows\n%s", got, shown[2])
				}
			}
		})
	}
}

func save(t *testing.T, path, source string) {
	t.Helper()
	if formatted, err := format.Source([]byte(source)); err != nil || string(formatted) != source {
		t.Errorf("%s is not as gofmt writes it (%v)", filepath.Base(path), err)
	}
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
}

// build runs in this module, which provides the client library.
func build(t *testing.T, dir string, files []string) (program string) {
	t.Helper()
	program = filepath.Join(t.TempDir(), "recipe")
	cmd := exec.Command("go", "build", "-ldflags", "-s", "-o", program)
	for _, file := range files {
		cmd.Args = append(cmd.Args, filepath.Join(dir, file))
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build it: %v\n%s", err, output)
	}
	return program
}

func run(t *testing.T, program, url string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testcluster.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program)
	cmd.Env = []string{"AMQP_URL=" + url}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("run it: %v\n%s", err, output)
	}
	return string(output)
}
