package migrate

import (
	"testing"

	"github.com/warren-broker/warren/internal/links"
)

// An undo deletes the streams that it takes to be done.
func TestAStreamIsNotDoneBeforeItsLinkSaysSo(t *testing.T) {
	stream := &queue{Type: "stream", Messages: 5}
	for role, done := range map[string]bool{"": false, links.Fetch: false, links.Return: true} {
		q := &QueueStatus{here: stream, there: stream}
		if role != "" {
			q.add(link{Role: role, Status: links.Running})
		}
		d := drain{phase: links.Undoing, emptied: map[name]int{}}
		if left := d.unfinished([]*QueueStatus{q}); (len(left) == 0) != done {
			t.Errorf("with the link %q, what is left is %v", role, left)
		}
	}
}
