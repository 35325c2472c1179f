package routing

import (
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
)

// table makes a table of names and values in turn.
func table(pairs ...any) amqp.Table {
	var t amqp.Table
	for pair := range slices.Chunk(pairs, 2) {
		value := amqp.Void()
		switch v := pair[1].(type) {
		case string:
			value = amqp.String(v)
		case int:
			value = amqp.Int32(int32(v))
		case amqp.Value:
			value = v
		}
		if name, ok := pair[0].(string); ok {
			t = t.Append(name, value)
		}
	}
	return t
}

func keyed(keys ...string) *Message {
	m := new(Message)
	for _, key := range keys {
		m.Keys = append(m.Keys, []byte(key))
	}
	return m
}

func headed(pairs ...any) *Message { return &Message{Headers: table(pairs...)} }

func newIndex(t testing.TB, kind Kind) Index[int] {
	t.Helper()
	index, ok := NewIndex[int](kind)
	if !ok {
		t.Fatalf("no index for %s", kind)
	}
	return index
}

// checkBoth puts one binding and one message to the index and to Explain.
func checkBoth(t *testing.T, kind Kind, key string, arguments amqp.Table, m *Message, want bool) {
	t.Helper()
	index := newIndex(t, kind)
	index.Add(key, arguments, 1)
	routed := len(index.Match(m, nil)) > 0
	if explained, reason := Explain(kind, key, arguments, m); routed != want || explained != want {
		t.Errorf("binding %q %s, message %q %s: want %t, routed %t, explained %t: %s",
			key, arguments, m.Keys, m.Headers, want, routed, explained, reason)
	}
}
