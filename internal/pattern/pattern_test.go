package pattern

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestLookAroundWorksAnywhere(t *testing.T) {
	for _, test := range []struct{ pattern, matches, misses string }{
		{`^((?!error).)*$`, "jobs", "jobs_error"},
		{`^(.*(?<![Ee]rror))?$`, "jobs", "jobs_Error"},
		{`^(?!a)b|c`, "ac", "ab"},
		{`a(?!b)`, "abac", "abab"},
		{`(?<=^app\.)jobs`, "app.jobs", "my.app.jobs"},
		{`(?<!x\d+)y`, "x-y", "x123y"},
		{`(?i)^(?!AMQ\.)ü`, "Über", "amq.über"},
		{`^(?=.*(?<!non)prod(?!uct))`, "eu.prod", "nonprod.product"},
		{`^(?:\w(?!\d)){3}`, "abc", "abc1"},
		{`^\(?=(?!a)`, "(=b", "(=a"},
		{`^[(?!-,](?!a)`, "#b", "Pb"},
		{`^\Q(?!\E(?=a)`, "(?!a", "a"},
		{`^(?P<look1>a)(?=b)`, "ab", "aa"},
		{`^(?!b)(a|a)*(a*)*$`, strings.Repeat("a", 255), strings.Repeat("a", 254) + "b"},
	} {
		m, err := Compile(test.pattern)
		if err != nil || !m.MatchString(test.matches) || m.MatchString(test.misses) {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		`(?!a`: "missing closing ): `(?!a`", `(?=*)`: "missing argument", `(?=a)(b)\1`: `\1`,
		strings.Repeat("(?=a)", maxLookArounds+1): "limit is 256", "(?=a)" + strings.Repeat("b{1000}", 17): "too large",
	} {
		if _, err := Compile(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.30q: %v", text, err)
		}
	}
}

func randomPattern(r *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	if depth == 0 {
		return pick("a", "ab", "abé", ".", "[^a]", "^", "$", `\b`, "(?i:B)")
	}
	first, second := randomPattern(r, depth-1), randomPattern(r, r.IntN(depth))
	return pick(first+second, "("+first+"|"+second+")", "(?:"+first+")"+pick("*", "+", "?", "{2}", "*?"))
}

// A look-around at the start or the end of a pattern means what its content would.
func TestLookAroundAgreesWithTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		a, b := randomPattern(r, 3), randomPattern(r, 3)
		plain := regexp.MustCompile(a + b)
		for _, text := range []string{a + "(?=" + b + ")", "(?<=" + a + ")" + b, "(?!(?!" + a + b + "))", "(?<!(?<!" + a + ")|(?!" + b + "))"} {
			m, err := Compile(text)
			if err != nil {
				t.Fatal(text, err)
			}
			for _, name := range []string{"", "a", "ab", "ba", "aBab", "abé a", "ab\nab"} {
				if m.MatchString(name) != plain.MatchString(name) {
					t.Fatalf("%q and %q differ on %q", text, plain, name)
				}
			}
		}
	}
}
