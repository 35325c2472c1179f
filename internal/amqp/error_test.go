package amqp

import (
	"strings"
	"testing"
)

func TestReplyTextNamesTheCode(t *testing.T) {
	err := ChannelError(NotFound, "no queue '%s'", "jobs")
	equal(t, "error", *err, Error{404, ScopeChannel, "no queue 'jobs'"})
	equal(t, "reply text", err.ReplyText(), "NOT_FOUND - no queue 'jobs'")
}

func TestLongReplyTextIsCutBetweenRunes(t *testing.T) {
	for padding := range 4 {
		start := "NOT_FOUND - " + strings.Repeat("a", padding)
		err := ChannelError(NotFound, "%s%s", strings.Repeat("a", padding), strings.Repeat("🐇", 100))
		equal(t, "reply text", err.ReplyText(), start+strings.Repeat("🐇", (MaxShortString-len(start))/4))
	}
}
