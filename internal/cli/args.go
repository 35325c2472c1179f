package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
)

const (
	defaultExchange = "amq.default" // how a path spells the empty name

	valuesHelp = `A VALUE is a number, true, false, or a JSON string, list or object; anything else is text.
So n=1 is a number, and 'n="1"' is text.`
)

// These are the arguments for which the empty text means something.
var mayBeEmpty = []string{"EXCHANGE", "KEY", "BODY", "PATTERN", "CONFIGURE", "WRITE", "READ"}

// asInUse checks arguments against the command's usage line, in which "[A]" is
// optional and "A..." repeats. An empty name is most often an unset shell variable.
func asInUse(cmd *cobra.Command, args []string) error {
	words := strings.Fields(cmd.Use)[1:]
	for i, word := range words {
		switch name := strings.Trim(word, "[]."); {
		case i >= len(args) && word[0] != '[':
			return fmt.Errorf("%s is missing", name)
		case i < len(args) && args[i] == "" && !slices.Contains(mayBeEmpty, name):
			return fmt.Errorf("%s is empty", name)
		case i < len(args) && name != "BODY" && name != "FILE" && !utf8.ValidString(args[i]):
			return fmt.Errorf("%s is not UTF-8", name) // JSON would change it
		}
	}
	if len(args) > len(words) && !strings.HasSuffix(cmd.Use, "...") {
		return fmt.Errorf("too many arguments: it takes %d", len(words)) // the rest may be a password
	}
	return nil
}

// optional is an argument, or "" if it was left out.
func (c *Call) optional(i int) string {
	if i < len(c.Args) {
		return c.Args[i]
	}
	return ""
}

// exchange is the first argument, as a path spells it.
func (c *Call) exchange() string { return cmp.Or(c.Args[0], defaultExchange) }

// Identifiers such as 12e45 and 20-digit ones are JSON numbers too, but would not survive as such.
var plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

// table is a field table, given on the command line as NAME=VALUE pairs.
type table map[string]any

func (t table) Type() string   { return "NAME=VALUE" }
func (t table) String() string { return "" }

// Set also takes a whole JSON object, as rabbitmqctl does.
func (t table) Set(pair string) error {
	if !utf8.ValidString(pair) {
		return errors.New("it is not UTF-8")
	}
	fields := map[string]json.RawMessage{}
	if strings.HasPrefix(strings.TrimSpace(pair), "{") {
		if err := json.Unmarshal([]byte(pair), &fields); err != nil {
			return fmt.Errorf("not a JSON object: %w", err)
		}
	} else if name, text, found := strings.Cut(pair, "="); found && strings.TrimSpace(name) != "" {
		fields[strings.TrimSpace(name)] = valueOf(text)
	} else {
		return fmt.Errorf("%q is not NAME=VALUE", pair)
	}
	for name, value := range fields {
		if _, twice := t[name]; twice {
			return fmt.Errorf("%s is given twice", name)
		}
		t[name] = value
	}
	return nil
}

func valueOf(text string) json.RawMessage {
	_, notInteger := json.Number(text).Int64()
	isNumber := plainNumber.MatchString(text) && (notInteger == nil || strings.Contains(text, "."))
	if isNumber || text == "true" || text == "false" || json.Valid([]byte(text)) && strings.Contains(`"[{`, text[:1]) {
		return json.RawMessage(text)
	}
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

func tableFlag(cmd *cobra.Command, name, shorthand, usage string) table {
	t := table{}
	cmd.Flags().VarP(t, name, shorthand, usage+"; may be repeated")
	cmd.Long = cmp.Or(cmd.Long, cmd.Short+".") + "\n\n" + valuesHelp
	return t
}

// readInput reads a whole file, or standard input for "-".
func (c *Call) readInput(name string, limitBytes int64) ([]byte, error) {
	return interruptible(c, func() ([]byte, error) {
		input := c.Stdin
		if name != "-" {
			file, err := os.Open(name)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			input = file
		} else if isTerminal(input) {
			fmt.Fprintln(c.Stderr, "Reading standard input; end it with Ctrl-D.")
		}
		data, err := io.ReadAll(io.LimitReader(input, limitBytes+1))
		if int64(len(data)) > limitBytes {
			return nil, fmt.Errorf("the input is larger than the limit of %s", humanize.IBytes(uint64(limitBytes)))
		}
		return data, err
	})
}
