package api

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/warren-broker/warren/internal/manage/api/listing"
)

func TestAListThatIsCutShortIsNotEndedAsIfWhole(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w := httptest.NewRecorder()
	r := &request{w: w, http: httptest.NewRequestWithContext(ctx, "GET", "/api/queues", nil)}
	defer func() {
		if got := recover(); got != any(http.ErrAbortHandler) {
			t.Errorf("the list ended with %v, and the answer is %s", got, w.Body)
		}
	}()
	_ = sendList(r, listing.Fields[int]{fixed[int]("n", 1)}, func(yield func(int) bool) {
		if yield(1) {
			cancel()
			yield(2)
		}
	})
}
