package fsm

import (
	"regexp"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
)

const maxPatternBytes = 8 << 10

// pattern is a regular expression over names. Matching takes linear time, which
// rules out look-around, except in the form that RabbitMQ's users write most:
// ^(?!excluded)rest.
type pattern struct {
	wanted, excluded *regexp.Regexp // nil wanted matches all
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
	if p, ok := compileExclusion(text); ok {
		return p, nil
	}
	wanted, err := regexp.Compile(text)
	if err != nil {
		return pattern{}, amqp.ChannelError(amqp.PreconditionFailed, "invalid regular expression '%s': %v", text, err)
	}
	return pattern{wanted: wanted}, nil
}

// compileExclusion finds the end of a leading look-ahead as the first ")"
// before which the text is a whole expression.
func compileExclusion(text string) (pattern, bool) {
	const maxGroups = 64
	body, found := strings.CutPrefix(text, "^(?!")
	if !found || strings.Count(body, ")") > maxGroups {
		return pattern{}, false
	}
	for i, r := range body {
		if r != ')' {
			continue
		}
		if excluded, err := regexp.Compile("^(?:" + body[:i] + ")"); err == nil {
			rest := body[i+1:]
			wanted, err := regexp.Compile("^" + rest)
			// In "^(?!a)b|c" the exclusion would not cover c.
			return pattern{wanted, excluded}, err == nil && !hasTopLevelChoice(rest)
		}
	}
	return pattern{}, false
}

func hasTopLevelChoice(text string) bool {
	for i, r := range text {
		if r != '|' {
			continue
		}
		if _, err := regexp.Compile(text[:i]); err == nil {
			return true
		}
	}
	return false
}

func (p pattern) matches(name string) bool {
	return p.wanted == nil || p.wanted.MatchString(name) && (p.excluded == nil || !p.excluded.MatchString(name))
}
