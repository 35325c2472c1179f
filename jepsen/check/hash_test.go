package check

import (
	"testing"
)

func TestSharded(t *testing.T) {
	sharded := together(Sharded("q"))
	first, firstAcked := deliver(1).in("left"), ack(1).in("left")
	second, secondAcked := deliver(2).in("right"), ack(2).in("right")
	accepts(t, sharded, publish(1).keyed("k"), publish(2).keyed("l"), first, firstAcked, second, secondAcked, emptied)
	rejects(t, sharded, "went to both", publish(1).keyed("k"), publish(2).keyed("k"), first, firstAcked, second, secondAcked, emptied)
	rejects(t, sharded, "twice as new", publish(1), first, first.in("right"), firstAcked, emptied)
	rejects(t, sharded, "never delivered", publish(1), emptied)
}
