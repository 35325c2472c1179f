package fsm

import (
	"regexp"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
)

const (
	maxPatternBytes = 8 << 10

	// maxLookAroundSplits bounds the ")" and "|" in a pattern with look-around,
	// as finding its parts compiles the text before each.
	maxLookAroundSplits = 256
)

var (
	lookAround     = regexp.MustCompile(`\(\?<?[!=]`)
	literalStart   = regexp.MustCompile(`^\^(?:[\w:/@ -]|\\[^\w\s])*`)
	nowhereInside  = regexp.MustCompile(`^\^\((?:\?:)?\(\?!(.*)\)\.\)([*+])\$$`)
	changesOptions = regexp.MustCompile(`\(\?[a-zA-Z-]+\)`)
)

// pattern is a regular expression over names. Matching takes linear time, which
// rules out look-around, except where it is a condition on the whole name:
//
//	^literal(?!x)(?=y)rest    rest(?<!x)$    ^((?!x).)*$
//
// The zero pattern matches all.
type pattern struct {
	conditions []condition
}

type condition struct {
	*regexp.Regexp
	wanted bool
}

// CheckPattern tells whether text can be the pattern of a permission or policy.
func CheckPattern(text string) *amqp.Error {
	_, err := compilePattern(text)
	return err
}

func compilePattern(text string) (pattern, *amqp.Error) {
	if text == ".*" {
		return pattern{}, nil
	}
	if len(text) > maxPatternBytes {
		return pattern{}, amqp.ChannelError(amqp.PreconditionFailed, "a pattern may have %d bytes, not %d", maxPatternBytes, len(text))
	}
	whole, err := regexp.Compile(text)
	if err == nil {
		return pattern{[]condition{{whole, true}}}, nil
	}
	if !lookAround.MatchString(text) {
		return pattern{}, amqp.ChannelError(amqp.PreconditionFailed, "invalid regular expression '%s': %v", text, err)
	}
	var p pattern
	if strings.Count(text, ")")+strings.Count(text, "|") > maxLookAroundSplits || !p.addLookAround(text) {
		return pattern{}, amqp.ChannelError(amqp.PreconditionFailed,
			"invalid regular expression '%s': look-around must have the form ^literal(?!x)rest, rest(?<!x)$ or ^((?!x).)*$", text)
	}
	return p, nil
}

func (p *pattern) addLookAround(text string) bool {
	if parts := nowhereInside.FindStringSubmatch(text); parts != nil {
		return p.add(parts[1], false) && p.add("^."+parts[2]+"$", true)
	}
	start := literalStart.FindString(text)
	rest := text[len(start):]
	for start != "" && (strings.HasPrefix(rest, "(?!") || strings.HasPrefix(rest, "(?=")) {
		inner, after, found := cutOutsideGroups(rest[len("(?!"):], ')')
		if !found || !p.add(start+"(?:"+inner+")", rest[2] == '=') {
			return false
		}
		// A quantifier here would repeat the look-ahead, not the literal.
		rest = after
		if strings.IndexAny(rest, "*+?{") == 0 {
			return false
		}
	}
	rest = start + rest
	if at := strings.LastIndex(rest, "(?<!"); at >= 0 {
		inner, after, _ := cutOutsideGroups(rest[at+len("(?<!"):], ')')
		rest = rest[:at]
		if after != "$" || !compiles(rest) || changesOptions.MatchString(rest) || !p.add("(?:"+inner+")$", false) {
			return false
		}
		rest += "$"
	}
	// In "^(?!a)b|c" the condition would not cover c.
	_, _, hasChoice := cutOutsideGroups(rest, '|')
	return !hasChoice && p.add(rest, true)
}

func (p *pattern) add(text string, wanted bool) bool {
	compiled, err := regexp.Compile(text)
	p.conditions = append(p.conditions, condition{compiled, wanted})
	return err == nil
}

// cutOutsideGroups cuts at the first separator that has a whole expression before it.
func cutOutsideGroups(text string, separator rune) (before, after string, found bool) {
	for i, r := range text {
		if r == separator && compiles(text[:i]) {
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}

// compiles puts text in a group too, which shows an open \Q.
func compiles(text string) bool {
	_, alone := regexp.Compile(text)
	_, grouped := regexp.Compile("(?:" + text + ")")
	return alone == nil && grouped == nil
}

func (p pattern) matches(name string) bool {
	return !slices.ContainsFunc(p.conditions, func(c condition) bool { return c.MatchString(name) != c.wanted })
}

func (p pattern) matchesAll() bool { return len(p.conditions) == 0 }
