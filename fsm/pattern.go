package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	dialect "github.com/warren-broker/warren/internal/pattern"
)

const maxPatternBytes = 8 << 10

// pattern is a regular expression over names. The zero pattern matches all.
type pattern struct {
	conditions []condition
	isNew      bool // it needs lookAroundAnywhere
}

type condition struct {
	dialect.Matcher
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
	if p, ok := compileFirstDialect(text); ok {
		return p, nil
	}
	matcher, err := dialect.Compile(text)
	if err != nil {
		return pattern{}, amqp.ChannelError(amqp.PreconditionFailed, "invalid regular expression '%s': %v", text, err)
	}
	return pattern{[]condition{{matcher, true}}, true}, nil
}

// admitPatterns refuses those that a node of an older version would.
func (m *Machine) admitPatterns(all ...pattern) *amqp.Error {
	if m.has(lookAroundAnywhere) || !slices.ContainsFunc(all, func(p pattern) bool { return p.isNew }) {
		return nil
	}
	return amqp.ChannelError(amqp.PreconditionFailed,
		"until every node is upgraded, look-around must have the form ^literal(?!x)rest, rest(?<!x)$ or ^((?!x).)*$")
}

// upstreamPattern is the one by which a policy picks upstreams, if any.
func (p *policy) upstreamPattern() pattern {
	value, _ := p.Definition.Get("federation-upstream-pattern")
	text, _ := value.Text()
	compiled, _ := compilePattern(text) // checked with the policy
	return compiled
}

func (p pattern) matches(name string) bool {
	return !slices.ContainsFunc(p.conditions, func(c condition) bool { return c.MatchString(name) != c.wanted })
}

func (p pattern) matchesAll() bool { return len(p.conditions) == 0 }
