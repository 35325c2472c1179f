package command

// OpReinstate is the op of Reinstate.
const OpReinstate Op = 110

// Reinstate sends the channel's later publishes straight to one queue, with the
// address that they have and with an overlay. It puts back the messages of a
// backup, and only the broker's own connections may send it. A message for which
// the queue has no room is refused, and pushes out no other.
type Reinstate struct {
	Queue   string
	Overlay Overlay // without Chunks
}

func (Reinstate) Op() Op { return OpReinstate }
