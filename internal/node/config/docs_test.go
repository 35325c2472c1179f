package config

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the table of settings in the manual")

func TestTheManualListsEverySetting(t *testing.T) {
	const (
		page   = "../../../docs/reference/configuration.md"
		header = "| Setting | Default | Values | Meaning |\n| --- | --- | --- | --- |\n"
	)
	var rows strings.Builder
	for _, s := range declare(&Config{}) {
		initial := ""
		if s.initial != "" {
			initial = "`" + s.initial + "`"
		}
		fmt.Fprintf(&rows, "| `%s` | %s | %s | %s |\n", s.name, initial, cmp.Or(s.value.accepts, s.value.kind), s.help)
	}
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(text), header)
	_, after, _ := strings.Cut(rest, "\n## ")
	want := before + header + rows.String() + "\n## " + after
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(text) != want {
		t.Error("the table of settings is out of date: run 'go test ./internal/node/config -update'")
	}
}
