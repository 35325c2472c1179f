package config

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// rabbitVariables are those of RabbitMQ's image, with their settings.
var rabbitVariables = map[string]string{
	"RABBITMQ_DEFAULT_USER":      "default-user",
	"RABBITMQ_DEFAULT_PASS":      "default-password",
	"RABBITMQ_DEFAULT_PASS_FILE": "default-password-file",
	"RABBITMQ_DEFAULT_VHOST":     "default-vhost",
}

// readRabbitVariables gives a layer that all of Warren's own sources override.
func readRabbitVariables(environment []string) (layer, error) {
	found := layer{}
	for _, entry := range environment {
		key, text, _ := strings.Cut(entry, "=")
		if name, known := rabbitVariables[key]; known && text != "" {
			found[name] = assignment{text, key}
		}
		if key == "RABBITMQ_DEFAULT_USER_FILE" && text != "" {
			user, err := readText(text)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
			found["default-user"] = assignment{string(bytes.TrimSpace(user)), key}
		}
	}
	return found, nil
}

// rabbitLine is one of a rabbitmq.conf that is not blank.
type rabbitLine struct {
	number     int
	key, value string // no key if the line is no assignment
}

var (
	rabbitAssignment = regexp.MustCompile(`^([\w.$-]+)\s*=\s*(?:'([^']*)'\s*(?:#.*)?|"([^"]*)"\s*(?:#.*)?|([^#]*?)\s*(?:#.*)?)$`)
	erlangTerms      = regexp.MustCompile(`(?m)^\s*\[?\s*\{\s*rabbit\w*\s*,`)
	lineEnd          = regexp.MustCompile(`\r\n?|\n`)
)

func parseRabbitConf(text []byte) (lines []rabbitLine) {
	for i, line := range lineEnd.Split(string(text), -1) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		parsed := rabbitLine{number: i + 1}
		if parts := rabbitAssignment.FindStringSubmatch(line); parts != nil {
			parsed.key, parsed.value = strings.ToLower(parts[1]), parts[2]+parts[3]+parts[4]
		}
		lines = append(lines, parsed)
	}
	return lines
}

// nameRabbitFile explains a file that Warren could not read, if it is one of RabbitMQ's.
func nameRabbitFile(file string, text []byte, settings []setting) error {
	if erlangTerms.Match(text) {
		return errErlangTerms(file)
	}
	for _, line := range parseRabbitConf(text) {
		name := strings.ReplaceAll(line.key, "_", "-")
		if isRabbitKey(line.key) && !slices.ContainsFunc(settings, func(s setting) bool { return s.name == name }) {
			return fmt.Errorf("%s:%d: %s is RabbitMQ's, so this looks like a rabbitmq.conf, and Warren reads TOML: 'warren config convert %s' translates it",
				file, line.number, line.key, file)
		}
	}
	return nil
}

func errErlangTerms(file string) error {
	return fmt.Errorf("%s has Erlang terms, like RabbitMQ's advanced.config, which Warren can neither read nor convert: 'warren serve --help' lists its settings", file)
}

// Conversion is a rabbitmq.conf in Warren's terms.
type Conversion struct {
	TOML  []byte
	Notes []string // one for each line that was not carried over, and for what must still be done
}

// converter gathers the settings that the lines of a rabbitmq.conf give.
type converter struct {
	config   *Config
	settings []setting
	values   map[string]string // by RabbitMQ's key; the last line counts
	found    layer
}

// Convert reads a rabbitmq.conf. Its notes quote no value but that of a setting which is no secret.
func Convert(file string) (*Conversion, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	if erlangTerms.Match(text) {
		return nil, errErlangTerms(file)
	}
	c := converter{config: Default(), values: map[string]string{}, found: layer{}}
	c.settings = declare(c.config)
	lines, lastLine := parseRabbitConf(text), map[string]int{}
	for _, line := range lines {
		c.values[line.key], lastLine[line.key] = line.value, line.number
	}
	if len(lines) > 0 && !slices.ContainsFunc(lines, func(l rabbitLine) bool { return l.key != "" }) {
		return nil, fmt.Errorf("%s is no rabbitmq.conf: none of its lines has the form key = value", file)
	}
	result := &Conversion{}
	for _, line := range lines {
		var problem string
		switch {
		case line.key == "":
			problem = "the line does not have the form key = value; convert an included file by itself"
		case lastLine[line.key] != line.number:
			problem = fmt.Sprintf("%s: line %d sets it again", line.key, lastLine[line.key])
		default:
			if err := c.carry(line); err != nil {
				problem = fmt.Sprintf("%s: %v", line.key, err)
			}
		}
		if problem != "" {
			result.Notes = append(result.Notes, fmt.Sprintf("line %d is not carried over: %s", line.number, problem))
		}
	}
	if _, given := c.found["amqp-addr"]; !given {
		c.found["amqp-addr"] = assignment{text: ":5672"} // RabbitMQ listens on all interfaces unless told otherwise
	}
	if err := c.config.check(); err != nil {
		result.Notes = append(result.Notes, "before a node can start: "+err.Error())
	}
	for _, name := range slices.Sorted(maps.Keys(c.found)) {
		line, err := toml.Marshal(map[string]string{name: c.found[name].text})
		if err != nil {
			return nil, err
		}
		result.TOML = append(result.TOML, line...)
	}
	return result, nil
}

func (c *converter) carry(line rabbitLine) error {
	name, text, err := translateRabbitKey(line.key, line.value, c.values)
	if err != nil {
		return err
	}
	if earlier, taken := c.found[name]; taken && earlier.text != text {
		return fmt.Errorf("there is only one %s, which %s has set", name, earlier.origin)
	}
	i := slices.IndexFunc(c.settings, func(s setting) bool { return s.name == name })
	if err := c.settings[i].value.set(text); err != nil {
		return fmt.Errorf("as %s: %w", name, err)
	}
	c.found[name] = assignment{text, line.key}
	return nil
}
