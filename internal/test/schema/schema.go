// Package schema holds stored and exchanged records to the form in which they
// were released. It describes what the encoder sees, so Go types and fields may
// be renamed, moved and embedded freely while tags keep their stored names.
//
// A field that came after version 1 has a tag such as `since:"2"`, and must be
// left out when it is zero. See docs/internals/versions.md.
//
// It imports none of the project's packages.
package schema

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// Encoding is the key of the struct tags that give the stored names.
type Encoding string

// The encodings of records.
const (
	CBOR Encoding = "cbor"
	JSON Encoding = "json"
)

// Record is a value that is encoded by itself.
type Record struct {
	Name  string // in the released text, so it never changes
	Type  reflect.Type
	Since uint32
}

// Of names the type T as a record that exists since a version.
func Of[T any](name string, since uint32) Record { return Record{name, reflect.TypeFor[T](), since} }

// Schema is a set of records that share one version number.
type Schema struct {
	File     string // in testdata/released/vN
	Encoding Encoding
	Newest   uint32 // the version that this build has
	Records  []Record
}

// Check compares the schema at each released version with that version's file.
// Only the newest version may lack a file. The build tag "record" then writes it.
func (s Schema) Check(t *testing.T) {
	t.Helper()
	for version := uint32(1); version <= s.Newest; version++ {
		lines, err := s.Describe(version)
		if err != nil {
			t.Fatal(err)
		}
		path := filepath.Join("testdata", "released", fmt.Sprint("v", version), s.File)
		released, err := os.ReadFile(path)
		unreleased := errors.Is(err, fs.ErrNotExist) && version == s.Newest
		switch {
		case unreleased && recording:
			write(t, path, lines)
		case unreleased && version > 1:
		case err != nil:
			t.Fatal(err)
		default:
			if changes := differences(string(released), lines); changes != "" {
				t.Errorf("version %d is released, and differs from %s:\n%s"+
					"A new field needs a since tag, and a renamed one a tag with its stored name. See docs/internals/versions.md.", version, path, changes)
			}
		}
	}
}

func write(t *testing.T, path string, lines []string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func differences(releasedText string, now []string) string {
	released := strings.FieldsFunc(releasedText, func(r rune) bool { return r == '\n' || r == '\r' })
	var text strings.Builder
	for _, line := range released {
		if !slices.Contains(now, line) {
			fmt.Fprintln(&text, "  gone:", line)
		}
	}
	for _, line := range now {
		if !slices.Contains(released, line) {
			fmt.Fprintln(&text, "  new: ", line)
		}
	}
	return text.String()
}
