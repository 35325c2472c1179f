package listing

import (
	"net/url"
	"strings"
	"testing"
)

func TestACountedPageReadsNoFurtherThanItsEnd(t *testing.T) {
	const length = 1_000_000
	read := 0
	var out strings.Builder
	err := Fields[int]{{"n", func(n *int) any { return *n }}}.Write(&out, url.Values{"page": {"2"}, "page_size": {"2"}}, length, func(yield func(int) bool) {
		for read < length && yield(read) {
			read++
		}
	})
	if want := `"total_count":1000000,"items":[{"n":2},{"n":3}]}`; err != nil || read != 4 || !strings.HasSuffix(out.String(), want) {
		t.Errorf("passed %d objects, and wrote %s: %v", read, &out, err)
	}
}
