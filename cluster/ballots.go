package cluster

import (
	"fmt"
	"time"
)

// Raft's keys.
const (
	termKey     = "CurrentTerm"
	voteTermKey = "LastVoteTerm"
	votedForKey = "LastVoteCand"
)

// saveTimeout is as long as the log allows a write.
const saveTimeout = 10 * time.Second

// ballots is a raft.StableStore that keeps the term and the vote in the identity.
//
// Raft saves a vote in two calls, its term first. A crash between them would give
// that term's vote to the previous candidate, whatever its log. So only the second writes.
type ballots struct {
	node     *Node
	voteTerm uint64
}

func (b *ballots) SetUint64(key []byte, value uint64) error {
	switch string(key) {
	case termKey:
		b.save(func(i *identity) { i.Term = max(i.Term, value) })
	case voteTermKey:
		b.voteTerm = value
	default:
		return unknownKey(key)
	}
	return nil
}

func (b *ballots) Set(key, value []byte) error {
	if string(key) != votedForKey {
		return unknownKey(key)
	}
	b.save(func(i *identity) { i.VoteTerm, i.VotedFor = b.voteTerm, string(value) })
	return nil
}

func (b *ballots) GetUint64(key []byte) (uint64, error) {
	switch self := b.node.folder.identity(); string(key) {
	case termKey:
		return self.Term, nil
	case voteTermKey:
		return self.VoteTerm, nil
	}
	return 0, unknownKey(key)
}

func (b *ballots) Get(key []byte) ([]byte, error) {
	if string(key) != votedForKey {
		return nil, unknownKey(key)
	}
	return append([]byte(nil), b.node.folder.identity().VotedFor...), nil // nil before the first vote
}

func (b *ballots) save(change func(*identity)) {
	n := b.node
	hung := time.AfterFunc(saveTimeout, func() { n.fail(fmt.Errorf("write %s: no answer in %v", n.folder.votesPath(), saveTimeout)) })
	defer hung.Stop()
	if err := n.folder.update(change); err != nil {
		n.halt(err)
	}
}

func unknownKey(key []byte) error { return fmt.Errorf("raft has an unknown key %q", key) }
