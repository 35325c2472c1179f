package links

import (
	"bytes"
	"encoding/base64"
	"os"
	"strings"
	"testing"
)

// Each line of testdata/released.txt has the fingerprint and the checkpoint that
// the build of machine version 1 gave one of these links.
func TestALinkKeepsItsReleasedForm(t *testing.T) {
	shovel, _ := ParseShovel([]byte(`{"src-uri":"amqp://","src-exchange":"x","dest-uri":"amqp://mq","dest-queue":"q"}`))
	upstream, _ := ParseUpstream([]byte(`{"uri":"amqp://mq"}`), "/")
	released, err := os.ReadFile("testdata/released.txt")
	if err != nil {
		t.Fatal(err)
	}
	words := strings.Fields(string(released))
	for i, l := range []Link{{VHost: "/", Key: "k", Shovel: &shovel}, {VHost: "/", Key: "k", Federation: &Federation{Upstream: upstream}}} {
		if got := l.Fingerprint(); got != words[2*i] {
			t.Errorf("link %d has the fingerprint %s, not %s", i, got, words[2*i])
		}
		stored, _ := base64.StdEncoding.DecodeString(words[2*i+1])
		c := Checkpoint{Link: l, Buffer: "b", Stream: StreamPlace{Queue: "s", Next: 7}}
		if !bytes.Equal(c.Encode(1), stored) {
			t.Errorf("link %d has another checkpoint at version 1", i)
		}
		if old, err := ParseCheckpoint(stored); err != nil || old.Buffer != "b" {
			t.Errorf("link %d: the released checkpoint gives %+v, %v", i, old, err)
		}
		if read, err := ParseCheckpoint(c.Encode(PlacesSince)); err != nil || read.Stream != c.Stream {
			t.Errorf("link %d: the place is %+v, %v", i, read.Stream, err)
		}
	}
}

func TestWhatRabbitMQExportsIsAccepted(t *testing.T) {
	value := `{"uri":"amqps://mq?versions=tlsv1.2,tlsv1.3&connection_name=x&customize_hostname_check=x&depth=2","max-hops":0}`
	if _, err := ParseUpstream([]byte(value), "/"); err != nil {
		t.Error(err)
	}
}

func TestOnlyAShovelToItsOwnSourceIsRefused(t *testing.T) {
	for dest, refused := range map[string]bool{
		`"dest-uri":"amqp://ann:x@mq:5672/%2F","dest-queue":"q"`:            true,
		`"dest-uri":"amqp://mq","dest-exchange":"","dest-exchange-key":"q"`: true,
		`"dest-uri":"amqp://mq/other","dest-queue":"q"`:                     false,
		`"dest-uri":"amqp://","dest-queue":"q"`:                             false,
		`"dest-uri":"amqp://mq","dest-exchange":"q"`:                        false,
	} {
		s, err := ParseShovel([]byte(`{"src-uri":"amqp://mq","src-queue":"q",` + dest + `}`))
		if err != nil || (s.CheckEnds() != nil) != refused {
			t.Errorf("%s: %v, %v", dest, err, s.CheckEnds())
		}
	}
}
