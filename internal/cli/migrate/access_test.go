package migrate

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/cli/client"
)

func TestOnlyAStoredUserIsLentAPermission(t *testing.T) {
	for whoami, want := range map[string]string{
		`{"name":"ann"}`:                 "PUT /api/permissions/v/ann, DELETE /api/queues/v/q, DELETE /api/permissions/v/ann",
		`{"name":"ann","source":"ldap"}`: "DELETE /api/queues/v/q",
	} {
		var changes []string
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/api/whoami":
				_, _ = io.WriteString(w, whoami)
			case r.Method == http.MethodGet:
				w.WriteHeader(http.StatusNotFound)
				_, _ = io.WriteString(w, `{"error":"Object Not Found","reason":"Not Found"}`)
			default:
				changes = append(changes, r.Method+" "+r.URL.Path)
				w.WriteHeader(http.StatusNoContent)
			}
		}))
		broker, err := client.New(client.Options{URL: "http://ann:secret@" + server.Listener.Addr().String()})
		if err != nil {
			t.Fatal(err)
		}
		err = deleteAll(t.Context(), broker, "v", []string{"queues/v/q"})
		server.Close()
		if got := strings.Join(changes, ", "); err != nil || got != want {
			t.Errorf("%s: got %s, with the error %v", whoami, got, err)
		}
	}
}
