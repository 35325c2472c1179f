package routing

import (
	"fmt"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
)

// directIndex matches keys byte for byte.
type directIndex[T comparable] struct {
	keys  branches[string, targetSet[T]]
	round round
}

func (x *directIndex[T]) Add(key string, _ amqp.Table, target T) { x.keys.ensure(key).add(target) }

func (x *directIndex[T]) Remove(key string, _ amqp.Table, target T) {
	set := x.keys.get(key)
	if set == nil {
		return
	}
	set.remove(target)
	if set.empty() {
		x.keys.remove(key)
	}
}

func (x *directIndex[T]) Match(m *Message, out []T) []T {
	x.round++
	for _, key := range m.Keys {
		if set := lookup(&x.keys, key); set != nil {
			out = set.collect(x.round, out)
		}
	}
	return out
}

func explainDirect(bindingKey, key string) (bool, string) {
	if key == bindingKey {
		return true, fmt.Sprintf("The key %q equals the binding key.", key)
	}
	hint := nearMiss(bindingKey, key)
	if matchesAsPattern, _ := explainTopic(bindingKey, key); matchesAsPattern {
		hint = "; * and # are wildcards only on a topic exchange"
	}
	return false, fmt.Sprintf("The key %q is not the binding key %q%s.", key, bindingKey, hint)
}

// nearMiss gives a clause about the difference between two unequal texts, if it is easy to overlook.
func nearMiss(a, b string) string {
	switch {
	case strings.EqualFold(a, b):
		return "; they differ only in letter case"
	case strings.TrimSpace(a) == strings.TrimSpace(b):
		return "; they differ only in white space"
	default:
		return ""
	}
}
