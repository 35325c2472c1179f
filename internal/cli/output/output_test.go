package output

import (
	"encoding/json"
	"strings"
	"testing"
)

const hostile = "é\x1b[2J\n\t\x7f\u009b\u202e"

func TestControlsBecomeEscapes(t *testing.T) {
	if got, want := Line(hostile+"\xff"), `é\x1b[2J\n\t\x7f\u009b\u202e\xff`; got != want {
		t.Errorf("Line gave %q, want %q", got, want)
	}
	if got, want := Text("a\r\n\tb"), "a\\r\n\tb"; got != want {
		t.Errorf("Text gave %q, want %q", got, want)
	}
}

func TestACellCannotBreakItsRow(t *testing.T) {
	var out strings.Builder
	if err := Table(&out, []string{"NAME", "N"}, [][]string{{"a\tb\nc", "1"}}); err != nil {
		t.Fatal(err)
	}
	if want := "NAME     N\na\\tb\\nc  1\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestJSONIsInertAndExact(t *testing.T) {
	var out strings.Builder
	var back string
	if err := JSON(&out, hostile); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != hostile {
		t.Errorf("read back %q, %v", back, err)
	}
	if strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), acts) {
		t.Errorf("raw controls in %q", out.String())
	}
}
