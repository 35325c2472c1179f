package fsm

import (
	"regexp"
	"strings"
)

// Before lookAroundAnywhere, look-around worked only as a condition on the whole name:
//
//	^literal(?!x)(?=y)rest    rest(?<!x)$    ^((?!x).)*$
//
// This file decides what those versions accept, and what it matches.

// maxLookAroundSplits bounds the ")" and "|" in such a pattern, as finding its
// parts compiles the text before each.
const maxLookAroundSplits = 256

var (
	lookAround     = regexp.MustCompile(`\(\?<?[!=]`)
	literalStart   = regexp.MustCompile(`^\^(?:[\w:/@ -]|\\[^\w\s])*`)
	nowhereInside  = regexp.MustCompile(`^\^\((?:\?:)?\(\?!(.*)\)\.\)([*+])\$$`)
	changesOptions = regexp.MustCompile(`\(\?[a-zA-Z-]+\)`)
)

func compileFirstDialect(text string) (p pattern, ok bool) {
	if p.add(text, true) {
		return p, true
	}
	p = pattern{}
	ok = lookAround.MatchString(text) && strings.Count(text, ")")+strings.Count(text, "|") <= maxLookAroundSplits && p.addLookAround(text)
	return p, ok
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
