package client

import (
	"fmt"
	"testing"
)

func TestURLsSplitAtCommasButNotInPasswords(t *testing.T) {
	for text, want := range map[string]string{
		"a:1, b:2":                          "[http://a:1 http://b:2]",
		"https://a,b":                       "[https://a https://b]",
		"http://u:1,2@a":                    "[http://u:1,2@a]",
		"http://u:1,2@a,https://u:1,2@b,c":  "[http://u:1,2@a https://b http://c]",
		"http://u:one@a,http://u:another@b": "[]",
		"a,":                                "[]",
	} {
		nodes, err := parseURLs(text)
		if got := fmt.Sprint(nodes); got != want || (err != nil) != (want == "[]") {
			t.Errorf("%q gives %s and %v, want %s", text, got, err, want)
		}
	}
}
