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

// voteStore is a raft.StableStore that keeps the term and the vote in the identity.
//
// Raft saves a vote in two calls, its term first. A crash between them would give
// that term's vote to the previous candidate, whatever its log. So only the second writes.
type voteStore struct {
	*process
	voteTerm uint64
}

func (b *voteStore) SetUint64(key []byte, value uint64) error {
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

func (b *voteStore) Set(key, value []byte) error {
	if string(key) != votedForKey {
		return unknownKey(key)
	}
	b.save(func(i *identity) { i.VoteTerm, i.VotedFor = b.voteTerm, string(value) })
	return nil
}

func (b *voteStore) GetUint64(key []byte) (uint64, error) {
	switch self := b.folder.identity(); string(key) {
	case termKey:
		return self.Term, nil
	case voteTermKey:
		return self.VoteTerm, nil
	}
	return 0, unknownKey(key)
}

func (b *voteStore) Get(key []byte) ([]byte, error) {
	if string(key) != votedForKey {
		return nil, unknownKey(key)
	}
	return append([]byte(nil), b.folder.identity().VotedFor...), nil // nil before the first vote
}

func (b *voteStore) save(change func(*identity)) {
	hung := time.AfterFunc(saveTimeout, func() { b.fail(fmt.Errorf("write %s: no answer in %v", b.folder.votesPath(), saveTimeout)) })
	defer hung.Stop()
	if err := b.folder.update(change); err != nil {
		b.halt(err)
	}
}

func unknownKey(key []byte) error { return fmt.Errorf("raft has an unknown key %q", key) }
