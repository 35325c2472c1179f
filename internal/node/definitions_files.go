package node

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warren-broker/warren/internal/manage/definitions"
	"github.com/warren-broker/warren/internal/node/config"
)

// fileReference cannot match inside a JSON string, where its quotes would be escaped.
var fileReference = regexp.MustCompile(`\{\s*"\$file"\s*:\s*"(?:[^"\\]|\\.)*"\s*\}`)

type definitionsFile struct {
	name     string
	document *definitions.Document
}

// readDefinitions reads a file, or the JSON files of a folder. The path may be empty.
func readDefinitions(path string) (files []definitionsFile, err error) {
	if path == "" {
		return nil, nil
	}
	names, err := definitionsAt(path)
	if err != nil {
		return nil, fmt.Errorf("definitions-file: %w", err)
	}
	for _, name := range names {
		document, err := readDocument(name)
		if err != nil {
			return nil, fmt.Errorf("definitions-file: %s: %w", name, err)
		}
		files = append(files, definitionsFile{name, document})
	}
	return files, nil
}

func definitionsAt(path string) (names []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.EqualFold(filepath.Ext(name), ".json") && !strings.HasPrefix(name, ".") {
			names = append(names, filepath.Join(path, name))
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("the folder %s has no .json file", path)
	}
	return names, nil
}

func readDocument(name string) (*definitions.Document, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), definitions.MaxDocumentBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > definitions.MaxDocumentBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", definitions.MaxDocumentBytes)
	}
	data = fileReference.ReplaceAllFunc(data, func(reference []byte) (text []byte) {
		if err == nil {
			text, err = referencedText(reference)
		}
		return text
	})
	if err != nil {
		return nil, err
	}
	return definitions.Parse(data)
}

// referencedText returns the file's text as a JSON string.
func referencedText(reference []byte) ([]byte, error) {
	var target map[string]string
	if err := json.Unmarshal(reference, &target); err != nil {
		return nil, fmt.Errorf("%s: %w", reference, err)
	}
	text, err := config.ReadSecret(target["$file"])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", reference, err)
	}
	return json.Marshal(text)
}
