package links

import (
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestRoomAtRabbitMQ(t *testing.T) {
	here := command.Depth{Ready: 6, ReadyBytes: 600}
	inBytes := func(messages, bytes int64) Bound {
		return Bound{MaxLength: Unbounded, MaxBytes: 1000, Messages: messages, Bytes: bytes}
	}
	for name, c := range map[string]struct {
		bound       Bound
		ready, room int64
		refusal     string
	}{
		"by count":                 {Bound{MaxLength: 10, MaxBytes: Unbounded}, 7, 3, ""},
		"full":                     {Bound{MaxLength: 10, MaxBytes: Unbounded}, 10, 0, "full"},
		"an exact fit":             {inBytes(4, 400), 4, 6, ""},
		"a byte too many":          {inBytes(4, 401), 4, 0, "1001 bytes"},
		"counts that lag":          {inBytes(0, 0), 1, 0, "yet to report"},
		"emptied since the report": {inBytes(9, 900), 0, 6, ""},
	} {
		room, err := c.bound.Room(c.ready, here)
		if room != c.room || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: the room is %d, with the error %v", name, room, err)
		}
	}
}
