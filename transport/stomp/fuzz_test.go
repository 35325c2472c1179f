package stomp

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
)

// transcript is what a parser makes of input that arrives step bytes at a time.
func transcript(v version, input []byte, step int) string {
	var seen strings.Builder
	p := parser{version: v, limit: 256}
	for start, end := 0, 0; ; {
		next, err := p.next(input[start:end])
		switch {
		case errors.Is(err, amqp.ErrNeedMore) && end < len(input):
			end = min(end+step, len(input))
		case err != nil:
			// What is quoted of a bad command depends on how much had come, as does how much of a bad body was passed on.
			text := seen.String()
			return fmt.Sprint(text[:strings.LastIndex(text, "<end>")+1], errors.Is(err, amqp.ErrNeedMore))
		case next.kind == head:
			fmt.Fprintf(&seen, "%q<end>", p.frame)
		default:
			fmt.Fprintf(&seen, "%x", next.body)
			if next.kind == bodyEnd {
				seen.WriteString("<end>")
			}
		}
		start += next.size
	}
}

func FuzzParser(f *testing.F) {
	f.Add([]byte("SEND\ndestination:/queue/a\ncontent-length:3\n\na\x00b\x00\r\nACK\r\nid:a\\cb\r\n\r\n\x00"), uint8(2))
	f.Add([]byte("CONNECT\nlogin: a\\\n\n\x00\nSEND\n\nbody\x00DISCONNECT\n\x00"), uint8(0))
	f.Fuzz(func(t *testing.T, input []byte, seed uint8) {
		v := version(seed % 3)
		whole, dripped := transcript(v, input, len(input)), transcript(v, input, 1+int(seed/3))
		if whole != dripped {
			t.Errorf("at once: %s\nin parts: %s", whole, dripped)
		}
	})
}

func FuzzHeadersSurviveEscaping(f *testing.F) {
	f.Add("a:b\\", " \r\n\\c")
	f.Fuzz(func(t *testing.T, name, value string) {
		line := appendHeader(nil, v12, name, value)
		if len(line) == 0 {
			t.Skip("no frame can carry it")
		}
		input := fmt.Appendf(nil, "ACK\n%s\n\x00", line)
		p := parser{version: v12, limit: len(input)}
		if next, err := p.next(input); err != nil || next.size != len(input) || len(p.frame.headers) != 1 || p.frame.get(name) != value {
			t.Errorf("%q became %q: %v", input, p.frame, err)
		}
	})
}
