package queue

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// reload is what a restart makes of a structure.
func reload[T any, P interface {
	*T
	Encode(wire.StreamWriter)
	Decode(*wire.StreamReader)
}](t *testing.T, frozen T) (restored T) {
	t.Helper()
	var encoded bytes.Buffer
	w := wire.NewStreamWriter(&encoded)
	P(&frozen).Encode(w)
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	r := wire.NewStreamReader(&encoded)
	P(&restored).Decode(r)
	if err := r.End(); err != nil {
		t.Fatal(err)
	}
	return restored
}

func anyItem(random *rand.Rand, number uint64) Item {
	return Item{Number: number, Message: command.Message{
		Extent: command.Extent{Index: number / 7, Offset: random.Uint32N(1000), Length: 9}, BodyBytes: random.Uint32N(9),
	}}
}
