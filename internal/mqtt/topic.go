package mqtt

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/warren-broker/warren/internal/amqp"
)

// Exchange carries all of MQTT's messages.
const Exchange = "amq.topic"

// SharePrefix starts the filter of a shared subscription.
const SharePrefix = "$share/"

// ValidText tells whether the standard allows a string.
func ValidText(text []byte) bool { return utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 }

// ValidTopic tells whether a message may be published to a text.
func ValidTopic(topic []byte) bool {
	return len(topic) > 0 && bytes.IndexByte(topic, '+') < 0 && bytes.IndexByte(topic, '#') < 0
}

// ValidFilter tells whether each wildcard is a whole level, and # the last.
func ValidFilter(filter string) bool {
	for rest, more := filter, true; more; {
		var level string
		level, rest, more = strings.Cut(rest, "/")
		if level == "#" && more || len(level) > 1 && strings.ContainsAny(level, "+#") {
			return false
		}
	}
	return filter != ""
}

// SplitShare takes $share/GROUP/FILTER apart. Any other filter has no group.
func SplitShare(text string) (group, filter string, valid bool) {
	rest, shared := strings.CutPrefix(text, SharePrefix)
	if !shared {
		return "", text, ValidFilter(text)
	}
	group, filter, _ = strings.Cut(rest, "/")
	return group, filter, group != "" && !strings.ContainsAny(group, "+#") && ValidFilter(filter)
}

// StartsWithWildcard tells whether a filter passes over the topics that start with $.
func StartsWithWildcard(filter string) bool {
	return strings.HasPrefix(filter, "+") || strings.HasPrefix(filter, "#")
}

// AppendKey appends a topic or a filter as AMQP clients and topic permissions
// see it. Like RabbitMQ's, it does not tell a/b from a.b.
func AppendKey[T ~string | ~[]byte](dst []byte, topic T) []byte {
	for i := range len(topic) {
		switch c := topic[i]; c {
		case '/':
			dst = append(dst, '.')
		case '+':
			dst = append(dst, '*')
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// ShortKey cuts a key to what AMQP can carry, between two characters.
func ShortKey(key []byte) []byte {
	if len(key) <= amqp.MaxShortString {
		return key
	}
	end := amqp.MaxShortString
	for end > 0 && !utf8.RuneStart(key[end]) {
		end--
	}
	return key[:end]
}

// AppendExactKey is AppendKey with . and * turned into / and +, so that a topic
// exchange's rules match the results just as MQTT's match the originals.
func AppendExactKey[T ~string | ~[]byte](dst []byte, topic T) []byte {
	start := len(dst)
	dst = AppendKey(dst, topic)
	for i := range len(topic) {
		switch topic[i] {
		case '.':
			dst[start+i] = '/'
		case '*':
			dst[start+i] = '+'
		}
	}
	return dst
}

// AppendExactKeyOfKey is AppendExactKey for a routing key, whose words are the
// levels. Only wildcards match a word that no level could be.
func AppendExactKeyOfKey(dst, key []byte) []byte {
	for _, c := range key {
		switch c {
		case '*':
			c = '+'
		case '/', '+':
			c = 0
		}
		dst = append(dst, c)
	}
	return dst
}

// AppendTopicOfKey appends the topic that a routing key stands for. What no
// topic may hold becomes _, since a client would hang up on it time and again.
func AppendTopicOfKey(dst, key []byte) []byte {
	if len(key) == 0 {
		return append(dst, '_')
	}
	if !utf8.Valid(key) {
		key = bytes.ToValidUTF8(key, []byte("_"))
	}
	for _, c := range key {
		switch c {
		case '.':
			c = '/'
		case '+', '#', 0:
			c = '_'
		}
		dst = append(dst, c)
	}
	return dst
}

var filterOfKey = strings.NewReplacer(".", "/", "*", "+")

// FilterOfKey is the filter that a binding key stands for. It may not be valid.
func FilterOfKey(key string) string { return filterOfKey.Replace(key) }

// survivesAsKey tells whether a topic can be had back from its routing key.
func survivesAsKey(topic []byte) bool {
	return len(topic) <= amqp.MaxShortString && bytes.IndexByte(topic, '.') < 0
}

// Seek tells whether a topic matches a valid filter. If not, no topic that sorts
// between it and next does, and with next empty no later one at all.
func Seek(filter, topic string) (matches bool, next string) {
	if StartsWithWildcard(filter) && strings.HasPrefix(topic, "$") {
		return false, "%"
	}
	for start := 0; ; {
		wanted, restOfFilter, filterGoesOn := strings.Cut(filter, "/")
		level, _, topicGoesOn := strings.Cut(topic[start:], "/")
		parent := topic[:start]
		switch {
		case wanted == "#":
			return true, ""
		case wanted != "+" && wanted != level:
			return false, seekLevel(parent, wanted, topic)
		case !topicGoesOn && (!filterGoesOn || restOfFilter == "#"):
			return true, ""
		case !topicGoesOn:
			return false, topic + "\x00"
		}
		start += len(level) + 1
		if !filterGoesOn {
			return false, after(topic[:start])
		}
		filter = restOfFilter
	}
}

// seekLevel finds the first place after topic where parent goes on with the wanted level.
func seekLevel(parent, wanted, topic string) string {
	for _, next := range []string{parent + wanted, parent + wanted + "/"} {
		if next > topic {
			return next
		}
	}
	return after(parent)
}

// after is the first text past all that start with levels, which end in a slash.
func after(levels string) string {
	if levels == "" {
		return ""
	}
	return levels[:len(levels)-1] + string(rune('/'+1))
}
