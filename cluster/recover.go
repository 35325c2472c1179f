package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/store"
)

// Survivor is what Recover would make a cluster from.
type Survivor struct {
	Name      string
	LastIndex uint64
	LastWrite time.Time // by the leader's clock

	// The other members, by name. Those that run have no newer log.
	Gone, Running []string

	Diverged bool // its state was once found to differ from the majority's
}

// Recover makes a stopped node the only member of a new cluster, in which its whole
// log counts as committed. It refuses while the old cluster could still serve, or a
// running member has a newer log. Nothing changes unless consent returns nil.
func Recover(config Config, consent func(Survivor) error) error {
	n, err := newNode(config)
	if err != nil {
		return err
	}
	err = n.recover(consent)
	n.cancel(errStopping)
	return errors.Join(err, n.close(context.Background()))
}

func (n *Node) recover(consent func(Survivor) error) error {
	f, err := inspectWhole(n.config.DataDir)
	if err != nil {
		return err
	}
	n.folder, n.id = f, f.identity().Node
	if err := n.membership.listen(n.methods()); err != nil {
		return err
	}
	if err := n.openStorage(); err != nil {
		return err
	}
	tail, err := n.readTail()
	if err != nil {
		return err
	}
	survivor, err := n.judgeSurvival(tail)
	if err == nil {
		err = consent(survivor)
	}
	if err == nil {
		_, err = n.judgeSurvival(tail) // the answer may have taken a while
	}
	if err != nil {
		return err
	}
	// The new cluster id comes first. Under the old one, a lone voter could overrule the old members.
	err = n.folder.update(func(i *identity) { i.Cluster, i.Plan, i.Peers, i.DivergedAt = rand.Text(), nil, nil, 0 })
	if err != nil {
		return err
	}
	members := raft.EncodeConfiguration(soleVoter(n.id, n.config.NodeName))
	return n.store.StoreLog(&raft.Log{Index: tail.index + 1, Term: tail.term, Type: raft.LogConfiguration, Data: members})
}

// logTail is the newest that a data folder knows, committed or not.
type logTail struct {
	logEnd
	wall    command.Millis
	members []raft.Server
}

func (n *Node) readTail() (t logTail, err error) {
	if list, _ := n.store.Snapshots().List(); len(list) > 0 {
		t = logTail{logEnd: logEnd{list[0].Term, list[0].Index}, members: list[0].Configuration.Servers}
		t.wall, err = n.snapshotWall(list[0].ID)
		if err != nil {
			return t, err
		}
	}
	for last, _ := n.store.LastIndex(); t.index < last; {
		var entry raft.Log
		if err := n.store.GetLog(t.index+1, &entry); err != nil {
			return t, err
		}
		t.index, t.term = entry.Index, entry.Term
		if entry.Type == raft.LogConfiguration {
			t.members = raft.DecodeConfiguration(entry.Data).Servers
		} else if header, err := command.ParseHeader(entry.Data); err == nil && entry.Type == raft.LogCommand {
			t.wall = header.Wall
		}
	}
	if t.wall == 0 {
		return t, fmt.Errorf("data folder %s never received any of the cluster's data", n.config.DataDir)
	}
	return t, nil
}

func (n *Node) snapshotWall(id string) (command.Millis, error) {
	_, stream, err := n.store.Snapshots().Open(id)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	state, err := store.ReadSnapshotState(stream)
	if err != nil {
		return 0, err
	}
	machine, err := fsm.Restore(state, n)
	if err != nil {
		return 0, err
	}
	return machine.Wall(), nil
}

func (n *Node) judgeSurvival(tail logTail) (Survivor, error) {
	self := n.folder.identity()
	s := Survivor{Name: n.config.NodeName, LastIndex: tail.index, LastWrite: time.UnixMilli(int64(tail.wall)), Diverged: self.DivergedAt != 0}
	if n.membership.gossip != nil {
		if err := n.membership.checkPeers(); err != nil {
			return s, err
		}
	}
	peers := n.survey(n.ctx, n.membership.gossipIDs(), fitnessTimeout)
	for _, p := range peers {
		switch {
		case p.Cluster != self.Cluster:
		case p.Leader != "":
			return s, fmt.Errorf("%w: %q is in touch with a leader, so the cluster still serves: start this node, or empty its folder to rejoin", ErrRefused, p.Name)
		case p.logEnd().compare(tail.logEnd) > 0:
			return s, fmt.Errorf("%w: %q is running and has a newer log: start this node to let it catch up, or stop and recover that one", ErrRefused, p.Name)
		}
	}
	voters, present, voting := 0, 0, 0
	for _, member := range byName(tail.members) {
		answer, running := peers[string(member.ID)]
		withholds := answer.withholdsVote()
		switch {
		case string(member.ID) == n.id:
			running, withholds = true, n.folder.readProgress().Doubt != ""
		case running:
			s.Running = append(s.Running, string(member.Address))
		default:
			s.Gone = append(s.Gone, string(member.Address))
		}
		if member.Suffrage == raft.Voter {
			voters++
			if running {
				present++
			}
			if running && !withholds {
				voting++
			}
		}
	}
	// A node on an older copy of its folder votes only when all the voters are there.
	if (voting >= majority(voters) || present == voters) && !s.Diverged {
		return s, fmt.Errorf("%w: with this node, %d of %d voters are there, which is a majority: start it, and nothing is lost", ErrRefused, present, voters)
	}
	return s, nil
}
