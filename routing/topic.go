package routing

import (
	"bytes"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
)

// The wildcards count only as whole words.
const (
	oneWord  = "*"
	anyWords = "#"
)

// topicIndex is a trie of patterns, one word to an edge. Matching follows all
// ways through it at once and holds each node once, so a word costs at most one
// step for each node, however many # there are to backtrack over.
type topicIndex[T comparable] struct {
	root         topicNode[T]
	round        round // advances with each message, key and word
	active, next []*topicNode[T]
}

type topicNode[T comparable] struct {
	literals   branches[string, topicNode[T]]
	star, hash *topicNode[T]
	loops      bool // reached by #, so it may take further words
	entered    round
	bound      targetSet[T]
}

// splitWords follows RabbitMQ: the empty key has no words, but "." has two empty ones.
func splitWords(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func (x *topicIndex[T]) Add(key string, _ amqp.Table, target T) {
	node := &x.root
	for _, word := range splitWords(key) {
		node = node.ensureChild(word)
	}
	node.bound.add(target)
}

func (n *topicNode[T]) ensureChild(word string) *topicNode[T] {
	switch word {
	case oneWord:
		if n.star == nil {
			n.star = new(topicNode[T])
		}
		return n.star
	case anyWords:
		if n.hash == nil {
			n.hash = &topicNode[T]{loops: true}
		}
		return n.hash
	default:
		return n.literals.ensure(word)
	}
}

func (x *topicIndex[T]) Remove(key string, _ amqp.Table, target T) {
	x.root.remove(splitWords(key), target)
	x.active, x.next = nil, nil // they would keep removed nodes alive
}

// remove reports whether it left n with no binding at or below it.
func (n *topicNode[T]) remove(words []string, target T) (unused bool) {
	switch {
	case n == nil:
		return false
	case len(words) == 0:
		n.bound.remove(target)
	case words[0] == oneWord:
		if n.star.remove(words[1:], target) {
			n.star = nil
		}
	case words[0] == anyWords:
		if n.hash.remove(words[1:], target) {
			n.hash = nil
		}
	default:
		if n.literals.get(words[0]).remove(words[1:], target) {
			n.literals.remove(words[0])
		}
	}
	return n.bound.empty() && n.literals.empty() && n.star == nil && n.hash == nil
}

func (x *topicIndex[T]) Match(m *Message, out []T) []T {
	x.round++
	message := x.round
	for _, key := range m.Keys {
		for _, node := range x.walk(key) {
			out = node.bound.collect(message, out)
		}
	}
	return out
}

// walk gives the nodes whose patterns match key. The next call overwrites them.
func (x *topicIndex[T]) walk(key []byte) []*topicNode[T] {
	x.round++
	active, next := x.root.enter(x.round, x.active[:0]), x.next
	for more := len(key) > 0; more && len(active) > 0; {
		var word []byte
		word, key, more = bytes.Cut(key, []byte{'.'})
		x.round++
		next = next[:0]
		for _, node := range active {
			if node.loops {
				next = node.enter(x.round, next)
			}
			next = node.star.enter(x.round, next)
			next = lookup(&node.literals, word).enter(x.round, next)
		}
		active, next = next, active
	}
	x.active, x.next = active, next
	return active
}

// enter adds n, if there is one, and the run of # below it, which may stand for no word.
func (n *topicNode[T]) enter(now round, nodes []*topicNode[T]) []*topicNode[T] {
	for ; n != nil && n.entered != now; n = n.hash {
		n.entered = now
		nodes = append(nodes, n)
	}
	return nodes
}
