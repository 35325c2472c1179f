package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = mib

// readText reads a file as UTF-8, or as its byte order mark says.
func readText(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %s", file, formatSize(maxFileBytes))
	}
	return text, err
}

func readFile(file string, settings []setting) (layer, error) {
	if file == "" {
		return layer{}, nil
	}
	text, err := readText(file)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	found, err := parseFile(file, text, settings)
	if err != nil {
		return nil, cmp.Or(nameRabbitFile(file, text, settings), err)
	}
	return found, nil
}

func parseFile(file string, text []byte, settings []setting) (layer, error) {
	found := layer{}
	var values map[string]any
	if err := toml.Unmarshal(text, &values); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return nil, fmt.Errorf(`%s:%d: %w (write each key once, as key = "value")`, file, line, err)
		}
		return nil, fmt.Errorf("%s: %w", file, err)
	}

	// Decoding forgets the lines, so a second pass finds each key's.
	var parser unstable.Parser
	parser.Reset(text)
	for parser.NextExpression() {
		expression := parser.Expression()
		parts := expression.Key()
		parts.Next()
		key := string(parts.Node().Data)
		place := fmt.Sprintf("%s:%d", file, parser.Shape(parts.Node().Raw).Start.Line)
		if expression.Kind != unstable.KeyValue || !parts.IsLast() {
			return nil, fmt.Errorf("%s: %q starts a section or a dotted key, and the file has neither: use the names of the flags", place, key)
		}
		name := strings.ToLower(strings.ReplaceAll(key, "_", "-"))
		i := slices.IndexFunc(settings, func(s setting) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("%s: unknown setting %q: 'warren serve --help' lists them", place, key)
		}
		if _, twice := found[name]; twice {
			return nil, fmt.Errorf("%s: %s is set twice", place, name)
		}
		text, err := textOf(values[key], settings[i].value.kind)
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", place, name, err)
		}
		found[name] = assignment{text, place + ": " + name}
	}
	return found, parser.Error()
}

// textOf spells a TOML value as it would be given to a flag.
func textOf(value any, kind string) (string, error) {
	switch v := value.(type) {
	case string:
		return v, nil
	case int64, bool:
		if kind != kindSecret {
			return fmt.Sprint(v), nil
		}
	case float64:
		if kind != kindSecret {
			return strconv.FormatFloat(v, 'f', -1, 64), nil
		}
	case []any:
		if separators[kind] == "" {
			return "", errors.New("it takes one value, not a list")
		}
		items := make([]string, len(v))
		for i, item := range v {
			text, ok := item.(string)
			if !ok {
				return "", errors.New("put each item in quotes")
			}
			items[i] = text
		}
		return strings.Join(items, separators[kind]), nil
	}
	return "", errors.New("put the value in quotes")
}
