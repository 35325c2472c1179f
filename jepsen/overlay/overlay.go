// Package overlay builds variants of the broker from patched copies of source files.
// The sources stay as they are, so no variant's code is in the shipped binary.
//
// It imports nothing of the project.
package overlay

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// Patch replaces text that occurs exactly once in a file. One without Old adds a file.
type Patch struct {
	File     string // absolute, or relative to the module's root
	Old, New string
}

// Build compiles the broker in root with the patches applied.
func Build(ctx context.Context, root, output string, patches []Patch) error {
	dir, err := os.MkdirTemp("", "warren-overlay")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	index, err := Write(root, dir, patches)
	if err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-pgo=off", "-ldflags=-s -w", "-overlay", index, "-o", output, "./cmd/warren")
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", filepath.Base(output), err, out)
	}
	return nil
}

// Write puts patched copies of root's files into dir, and returns the path to give to Go's -overlay flag.
func Write(root, dir string, patches []Patch) (index string, err error) {
	files, err := apply(root, patches)
	if err != nil {
		return "", err
	}
	replace := map[string]string{}
	for path, source := range files {
		replace[path] = filepath.Join(dir, strconv.Itoa(len(replace))+".go")
		if err := os.WriteFile(replace[path], []byte(source), 0o600); err != nil {
			return "", err
		}
	}
	encoded, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return "", err
	}
	index = filepath.Join(dir, "overlay.json")
	return index, os.WriteFile(index, encoded, 0o600)
}

// apply returns the new text of each patched file, by its absolute path.
func apply(root string, patches []Patch) (map[string]string, error) {
	files := map[string]string{}
	for _, p := range patches {
		path := p.File
		if !filepath.IsAbs(path) {
			path = filepath.Join(root, path)
		}
		if p.Old == "" {
			files[path] = p.New
			continue
		}
		if _, read := files[path]; !read {
			source, err := os.ReadFile(path)
			if err != nil {
				return nil, fmt.Errorf("a patch no longer applies: %w", err)
			}
			files[path] = string(source)
		}
		if count := strings.Count(files[path], p.Old); count != 1 {
			return nil, fmt.Errorf("a patch no longer applies: %s has %q %d times, not once", p.File, p.Old, count)
		}
		files[path] = strings.Replace(files[path], p.Old, p.New, 1)
	}
	return files, nil
}
