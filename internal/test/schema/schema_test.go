package schema

import (
	"strings"
	"testing"
)

func describe[T any](encoding Encoding, version uint32) string {
	lines, err := Schema{Encoding: encoding, Newest: 2, Records: []Record{Of[T]("r", 1)}}.Describe(version)
	if err != nil {
		return err.Error()
	}
	return strings.Join(lines, "\n")
}

type released struct {
	Name  string
	Sizes []uint32 `cbor:",omitempty"`
}

const releasedText = "r.Name: string\nr.Sizes: list omitempty\nr.Sizes[]: uint32\nr: record"

func TestOnlyTheStoredFormCounts(t *testing.T) {
	type size uint32
	type part struct {
		Lengths []size `cbor:"Sizes,omitempty"`
	}
	type rearranged struct {
		part
		Title   string `cbor:"Name"`
		Derived int    `cbor:"-"`
		Added   bool   `cbor:",omitempty" since:"2"`
	}
	for _, got := range []string{describe[released](CBOR, 1), describe[rearranged](CBOR, 1)} {
		if got != releasedText {
			t.Errorf("got\n%s\nwant\n%s", got, releasedText)
		}
	}
	if got := differences(releasedText, strings.Split(describe[rearranged](CBOR, 2), "\n")); got != "  new:  r.Added: bool omitempty\n" {
		t.Errorf("version 2 differs by %q", got)
	}
}

func TestJSONHasItsOwnTags(t *testing.T) {
	type call struct {
		Next *call  `json:"next,omitempty"`
		Body []byte `cbor:"other"`
	}
	if got, want := describe[call](JSON, 1), "r.Body: bytes\nr.next: recursive omitempty nullable\nr: record"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestFieldsThatAnOldBuildWouldSee(t *testing.T) {
	for want, got := range map[string]string{
		"needs omitempty or omitzero": describe[struct {
			N int `since:"2"`
		}](CBOR, 1),
		"needs omitempty": describe[struct {
			List []int `cbor:",omitzero" since:"2"`
		}](CBOR, 1),
		"needs omitzero": describe[struct {
			Inner released `cbor:",omitempty" since:"2"`
		}](CBOR, 1),
		"r.Name: an older build": describe[struct {
			released `since:"2"`
		}](CBOR, 1),
		"is no version": describe[struct {
			N int `cbor:",omitempty" since:"3"`
		}](CBOR, 1),
		"two fields": describe[struct {
			released
			Name string
		}](CBOR, 1),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want a fault with %q", got, want)
		}
	}
}
