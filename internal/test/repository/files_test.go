package repository

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"testing"
)

var tree = os.DirFS("../../..")

// filesEnding lists the project's own files that have an extension.
func filesEnding(t *testing.T, extension string) (names []string) {
	t.Helper()
	skipped := []string{"node_modules", "testdata", "results"}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || slices.Contains(skipped, entry.Name())):
			return fs.SkipDir
		case path.Ext(name) == extension:
			names = append(names, name)
		}
		return nil
	})
	if err != nil || len(names) == 0 {
		t.Fatalf("found %d %s files: %v", len(names), extension, err)
	}
	return names
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(tree, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
