package ui

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func call(method, target, etag string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, target, nil)
	request.Header.Set("If-None-Match", etag)
	answer := httptest.NewRecorder()
	Handler().ServeHTTP(answer, request)
	return answer
}

func TestOnlyTheUIsFilesAreServedAndAllUnderThePolicy(t *testing.T) {
	for _, c := range []struct {
		method, target string
		status         int
		contentType    string
	}{
		{"GET", "/", 200, "text/html"},
		{"HEAD", "/index.html", 200, "text/html"},
		{"GET", "/ui/main.js", 200, "text/javascript"},
		{"GET", "/ui/css/base.css", 200, "text/css"},
		{"GET", "/ui/icon.svg", 200, "image/svg+xml"},
		{"GET", "/main.js", 404, "text/plain"},
		{"GET", "/ui/", 404, "text/plain"},
		{"GET", "/ui/css", 404, "text/plain"},
		{"GET", "/ui/../ui.go", 404, "text/plain"},
		{"POST", "/", 405, "text/plain"},
	} {
		answer := call(c.method, c.target, "")
		if got := answer.Header().Get("Content-Type"); answer.Code != c.status || !strings.HasPrefix(got, c.contentType) {
			t.Errorf("%s %s: got %d %s, want %d %s", c.method, c.target, answer.Code, got, c.status, c.contentType)
		}
		if got := answer.Header().Get("Content-Security-Policy"); !strings.HasPrefix(got, "default-src 'none'") || strings.Contains(got, "unsafe") {
			t.Errorf("%s %s: the policy is %q", c.method, c.target, got)
		}
	}
}

func TestAnUnchangedFileIsNotSentAgain(t *testing.T) {
	etag := call("GET", "/ui/main.js", "").Header().Get("ETag")
	if got := call("GET", "/ui/main.js", etag).Code; got != http.StatusNotModified {
		t.Errorf("the same file: got %d", got)
	}
	if got := call("GET", "/ui/icon.svg", etag).Code; got != http.StatusOK {
		t.Errorf("another file: got %d", got)
	}
}
