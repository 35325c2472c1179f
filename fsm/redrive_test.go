package fsm

import (
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestALongRedriveShowsProgressAndKeepsOrder(t *testing.T) {
	const messages = 3000
	c := newClient(t, command.DefaultLimits())
	c.must(declare("from", nil), declare("to", nil))
	for _, body := range numbers(0, messages) {
		c.send("", "from", []byte(body))
	}
	c.must(command.Redrive{Queue: "from", To: "to"})
	c.send("", "from", []byte("too late"))
	c.flush()
	for steps := 0; ; steps++ {
		r := c.queue("from").Extensions.Redrive
		if left, moved := c.depth("from").Ready, c.depth("to").Ready; left+moved != messages+1 || r.Moved != uint64(moved) || r.Total != messages {
			t.Fatalf("%d left and %d moved, with %+v", left, moved, r)
		}
		if r.State == command.RedriveDone && steps > 2 {
			break
		}
		c.restore(c.Snapshot())
		if c.wait(1) != 1 {
			t.Fatalf("step %d did not take one entry: %+v", steps, r)
		}
	}
	if !slices.Equal(c.bodies("to"), numbers(0, messages)) {
		t.Fatal("the order changed")
	}
}
