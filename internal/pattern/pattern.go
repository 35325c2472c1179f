// Package pattern is the dialect of regular expressions for names: RE2's syntax,
// with look-ahead and look-behind anywhere.
//
// The standard library parses and compiles every pattern, and matches those
// without look-around. The engines that have look-around backtrack, and are
// stopped by a clock or give up with a wrong answer. The state machine can have
// neither, so program.go runs such a pattern in one pass for each look-around.
//
// It imports nothing of the project.
package pattern

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
)

// These bound a pattern with look-around. A match takes at most one step for
// each instruction and character.
const (
	maxLookArounds  = 256
	maxInstructions = 16 << 10
)

var opener = regexp.MustCompile(`\(\?<?[!=]`)

// Matcher tells whether a pattern matches anywhere in a name. Goroutines may share one.
type Matcher interface{ MatchString(name string) bool }

// Compile reads a pattern.
func Compile(text string) (Matcher, error) {
	plain, err := regexp.Compile(text)
	if err == nil {
		return plain, nil
	}
	if !opener.MatchString(text) {
		return nil, err
	}
	tree, kinds, err := parse(text)
	if err != nil {
		return nil, err
	}
	c := compiler{kinds: kinds, matcher: &lookAroundMatcher{}}
	c.matcher.whole, err = c.compile(tree, false)
	return c.matcher, err
}

// kind is what an opener such as "(?<!" says.
type kind struct{ behind, negative bool }

// parse turns each look-around into a named group, and gives their kinds by name.
func parse(text string) (*syntax.Regexp, map[string]kind, error) {
	prefix := "look"
	for strings.Contains(text, prefix) {
		prefix += "_"
	}
	// What looks like an opener may be escaped, or in a class. A first parse shows which are groups.
	trial, err := parseRewritten(text, prefix, func(name, found string) string { return "(?P<" + name + ">" + found[len(found)-1:] })
	if err != nil {
		return nil, nil, err
	}
	groups, kinds := map[string]bool{}, map[string]kind{}
	for _, name := range trial.CapNames() {
		groups[name] = true
	}
	tree, err := parseRewritten(text, prefix, func(name, found string) string {
		if !groups[name] {
			return found
		}
		kinds[name] = kind{behind: strings.Contains(found, "<"), negative: strings.HasSuffix(found, "!")}
		return "(?P<" + name + ">"
	})
	if len(kinds) > maxLookArounds {
		return nil, nil, fmt.Errorf("it has %d look-arounds, and the limit is %d", len(kinds), maxLookArounds)
	}
	return tree, kinds, err
}

func parseRewritten(text, prefix string, rewrite func(name, found string) string) (*syntax.Regexp, error) {
	count := 0
	tree, err := syntax.Parse(opener.ReplaceAllStringFunc(text, func(found string) string {
		count++
		return rewrite(prefix+strconv.Itoa(count), found)
	}), syntax.Perl)
	if fault, ok := err.(*syntax.Error); ok && strings.Contains(fault.Expr, prefix) { //nolint:errorlint // Parse wraps nothing
		fault.Expr = text
	}
	return tree, err
}

type compiler struct {
	kinds        map[string]kind
	matcher      *lookAroundMatcher
	instructions int
}

// compile makes a program that reads a name forwards, or backwards.
func (c *compiler) compile(tree *syntax.Regexp, backwards bool) (program, error) {
	if err := c.prepare(tree, backwards); err != nil {
		return program{}, err
	}
	code, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return program{}, err
	}
	c.instructions += len(code.Inst)
	if c.instructions > maxInstructions {
		return program{}, fmt.Errorf("with its repeats written out it is too large: the limit is %d instructions", maxInstructions)
	}
	return program{code, backwards}, nil
}

// prepare compiles each look-around apart. It leaves an empty group in its
// place, numbered from 1 in the order of the matcher's list. Other groups get 0.
func (c *compiler) prepare(node *syntax.Regexp, backwards bool) error {
	if kind, found := c.kinds[node.Name]; found {
		// A look-ahead holds wherever its reverse ends, on a walk from the name's end.
		inner, err := c.compile(node.Sub[0], !kind.behind)
		c.matcher.lookArounds = append(c.matcher.lookArounds, lookAround{inner, kind.negative})
		node.Cap, node.Sub = len(c.matcher.lookArounds), []*syntax.Regexp{{Op: syntax.OpEmptyMatch}}
		return err
	}
	node.Cap = 0
	if backwards && node.Op == syntax.OpConcat {
		slices.Reverse(node.Sub)
	}
	if backwards && node.Op == syntax.OpLiteral {
		node.Rune = slices.Clone(node.Rune)
		slices.Reverse(node.Rune)
	}
	for _, sub := range node.Sub {
		if err := c.prepare(sub, backwards); err != nil {
			return err
		}
	}
	return nil
}
