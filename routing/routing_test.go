package routing

import (
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
)

func TestTopicPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern      string
		hits, misses []string
	}{
		{"", []string{""}, []string{"a", "."}},
		{"*", []string{"a", "*"}, []string{"", ".", "a.b"}},
		{"#", []string{"", ".", "a.b"}, nil},
		{"*.#", []string{"a", "."}, []string{""}},
		{"*.*", []string{".", "a.", ".a"}, []string{"a", "a..b"}},
		{"a..b", []string{"a..b"}, []string{"a.b", "a.x.b"}},
		{"a.#.#.b", []string{"a.b", "a.b.b", "a.x.y.b"}, []string{"a", "b", "a.b.c"}},
		{"p.*.r.#", []string{"p.q.r"}, []string{"p.r"}},
		{"p.*", []string{"p.q"}, []string{"p.q.r", "P.q"}},
		{"a*", []string{"a*"}, []string{"ab"}},
		{"##", []string{"##"}, []string{"", "a"}},
	} {
		for _, key := range slices.Concat(c.hits, c.misses) {
			checkBoth(t, Topic, c.pattern, nil, keyed(key), slices.Contains(c.hits, key))
		}
	}
}

// A matcher that backtracks would not finish these.
func TestTopicPatternsWithManyHashes(t *testing.T) {
	key := strings.Repeat("a.", 126)
	for _, pattern := range []string{strings.Repeat("#.", 126), strings.Repeat("#.a.", 63), strings.Repeat("#.*.", 63)} {
		checkBoth(t, Topic, pattern+"z", nil, keyed(key+"y"), false)
		checkBoth(t, Topic, pattern+"z", nil, keyed(key+"z"), true)
	}
}

func TestHeadersRules(t *testing.T) {
	for _, c := range []struct {
		binding amqp.Table
		message *Message
		want    bool
	}{
		{nil, headed(), true},
		{table("x-match", "any"), headed("a", 1), false},
		{table("a", 1, "b", 2), headed("b", 2, "c", 3, "a", 1), true},
		{table("a", 1, "b", 2), headed("a", 1, "a", 1), false},
		{table("x-match", "any", "a", 1, "b", 2), headed("a", 9, "b", 2), true},
		{table("x-k", 1), headed(), true},
		{table("x-match", "any", "x-k", 1), headed("x-k", 1), false},
		{table("x-match", "all-with-x", "x-k", 1), headed(), false},
		{table("x-match", "all-with-x", "x-k", 1), headed("x-k", 1), true},
		{table("x-match", "any-with-x", "x-k", 1), headed("x-match", "any-with-x"), false},
		{table("a", nil), headed("a", "anything"), true},
		{table("a", nil), headed("A", nil), false},
		{table("a", 1), headed("a", nil), false},
		{table("a", 7), headed("a", amqp.Int64(7)), true},
		{table("a", 7), headed("a", amqp.Float64(7)), false},
		{table("a", 7), headed("a", amqp.Timestamp(7)), false},
		{table("a", 7), headed("a", "7"), false},
		{table("a", "v"), headed("a", amqp.Value{Kind: amqp.KindBytes, Data: []byte("v")}), true},
		{table("a", "v"), headed("a", amqp.Array(amqp.String("v"))), false},
		{table("x-match", "some"), headed(), false},
	} {
		checkBoth(t, Headers, "ignored", c.binding, c.message, c.want)
	}
}

func TestRepeatedKeysDoNotMultiplyTheResult(t *testing.T) {
	for _, kind := range []Kind{Direct, Fanout, Topic} {
		index := newIndex(t, kind)
		index.Add("k", nil, 1)
		if got := index.Match(keyed("k", "other", "k"), []int{0}); !slices.Equal(got, []int{0, 1}) {
			t.Errorf("%s: got %v, want [0 1]", kind, got)
		}
	}
}

func TestUnknownKind(t *testing.T) {
	if _, ok := NewIndex[int]("Topic"); ok {
		t.Error("made an index of an unknown kind")
	}
}

func TestCheckBinding(t *testing.T) {
	for want, mode := range map[string]any{
		`Invalid x-match field value <<"ALL">>; expected all, any, all-with-x, or any-with-x`: "ALL",
		`Invalid x-match field type signedint (value 1); expected longstr`:                    1,
		`Invalid x-match field type void (value undefined); expected longstr`:                 nil,
	} {
		if got := CheckBinding(Headers, "", table("x-match", mode)); got == nil || *got != *amqp.ChannelError(406, "%s", want) {
			t.Errorf("got %v, want %s", got, want)
		}
		if err := CheckBinding(Topic, strings.Repeat("k", 255), table("x-match", mode)); err != nil {
			t.Errorf("topic binding: %v", err)
		}
	}
	if CheckBinding(Topic, strings.Repeat("k", 256), nil) == nil {
		t.Error("accepted a key that no client could unbind")
	}
}

func TestReasons(t *testing.T) {
	for _, c := range []struct {
		kind      Kind
		key       string
		arguments amqp.Table
		message   *Message
		want      string
	}{
		{Topic, "order.*", nil, keyed("order.br.created"),
			`The pattern "order.*" misses the key "order.br.created": * stands for exactly one word, and the word "created" is left over.`},
		{Topic, "a", nil, keyed("a.b.c"), `the pattern ends, and the 2 words "b.c" are left over`},
		{Topic, "a.*", nil, keyed("a"), "the key has none left for it"},
		{Topic, "a.b", nil, keyed("a"), `the key ends where the pattern needs the word "b"`},
		{Topic, "a.b", nil, keyed("a.B"), `word 2 is "B" where the pattern has "b"; they differ only in letter case`},
		{Topic, "a.#.z", nil, keyed("a.b"), `the word "z" must follow "a.#"`},
		{Topic, "a*", nil, keyed("ab"), "wildcards only as whole words"},
		{Direct, "a.*", nil, keyed("a.b"), "wildcards only on a topic exchange"},
		{Direct, "a", nil, keyed("a "), "differ only in white space"},
		{Direct, "a", nil, keyed("b", "a"), "comes from the CC or BCC header"},
		{Direct, "a", nil, keyed("b", "c"), "No CC or BCC key matches either"},
		{Headers, "", table("n", 1), headed("n", "1"),
			`The binding needs all of its conditions, but the header "n" is the text "1" where the binding has the number 1.`},
		{Headers, "", table("x-match", "any", "n", 1), headed(), `any one of its conditions, but the message has no header "n"`},
		{Headers, "", table("x-k", 1), headed(), "count only under all-with-x"},
		{Headers, "", table("a", 1, "b", 1, "c", 1, "d", 1, "e", 1, "f", 1, "g", 1), headed(), `"e"; and 2 more.`},
	} {
		if _, reason := Explain(c.kind, c.key, c.arguments, c.message); !strings.Contains(reason, c.want) {
			t.Errorf("got  %s\nwant %s", reason, c.want)
		}
	}
}
