package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
)

func TestPageShadesFaultsAndKeepsNotesAsText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "index.html")
	err := Page{Verdict: "FAIL seed=1", History: history.History{
		{Kind: history.Publish, Outcome: history.OK, End: time.Second},
		{Kind: history.Fault, Name: "kill", Note: "<a1>", Start: 5 * time.Second, End: 9 * time.Second},
	}}.Save(path)
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"FAIL seed=1", `class="fault" x="500" width="400"`, "kill &lt;a1&gt;", `d="M125.0 66.7h0"`} {
		if !strings.Contains(string(page), want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}
