package amqp

import "testing"

func TestEachPropertyIsIndependent(t *testing.T) {
	full := everyProperty()
	whole, joined := full.Append(nil), []byte{0xff, 0xfc}
	for flag := HasContentType; flag >= HasClusterID; flag >>= 1 {
		one, parsed := full, full
		one.Flags = flag
		raw := one.Append(nil)
		succeeds(t, parsed.Parse(raw))
		equal(t, "written back", parsed.Append(nil), raw)
		joined = append(joined, raw[2:]...)
	}
	equal(t, "all, one after another", joined, whole)
}

func TestParseForgetsThePreviousMessage(t *testing.T) {
	p := everyProperty()
	succeeds(t, p.Parse([]byte{0, 0}))
	equal(t, "properties", p, Properties{})
}

func TestMalformedPropertiesAreRefused(t *testing.T) {
	p := everyProperty()
	raw := p.Append(nil)
	for end := range raw {
		closesConnection(t, "cut short", p.Parse(raw[:end]), FrameError)
	}
	closesConnection(t, "extra byte", p.Parse(append(raw, 0)), FrameError)
	closesConnection(t, "continuation flag", p.Parse([]byte{0, 1}), FrameError)
}
