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

func TestAddingHeadersInWireFormKeepsTheRest(t *testing.T) {
	added := Table{}.Append("b", Int64(2))
	for _, flags := range []uint16{0, HasHeaders, HasContentEncoding | HasPriority, HasContentType | HasContentEncoding | HasHeaders | HasAppID} {
		p := Properties{
			Flags: flags, ContentType: []byte("type"), ContentEncoding: []byte("encoding"), Priority: 3, AppID: []byte("app"),
			Headers: Table{}.Append("b", String("old")).Append("a", Int64(1)),
		}
		raw := p.Append(nil)
		p.Headers = p.Headers.Without("b")
		if flags&HasHeaders == 0 {
			p.Headers = nil
		}
		p.Flags, p.Headers = flags|HasHeaders, append(p.Headers, added...)
		if got, err := AppendWithHeaders([]byte("kept"), raw, added); err != nil || string(got) != string(p.Append([]byte("kept"))) {
			t.Errorf("flags %04x: %q, %v", flags, got, err)
		}
		if _, err := AppendWithHeaders(nil, raw[:min(3, len(raw)-1)], added); err == nil {
			t.Errorf("flags %04x: cut properties were accepted", flags)
		}
	}
}
