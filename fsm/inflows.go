package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/command"
)

const (
	inflowGeneration command.Millis = 5 * 60 * 1000

	// In one generation. Busy queues are the first to take the places of the next.
	maxInflowQueues = 10_000

	// Past so many sources a queue counts only by exchange, and past twice as many not at all.
	maxInflowSources = 32

	// Counting a run visits each of its queues, so one with so many goes on for a while.
	wideRunQueues                = 64
	wideRunMillis command.Millis = 1000
)

// inflows counts where queues' messages come from. It is no part of the state.
// A queue is in it only while messages come: for one generation, and the next.
type inflows struct {
	current, previous map[uint64]*[]command.Inflow // by queue
	since             command.Millis

	narrow inflowRun // lives for one entry at most
	wide   inflowRun
}

// inflowRun is some messages that go the same way. They are counted once, at its end.
type inflowRun struct {
	from     inflowOrigin
	queues   []*queueState
	messages uint32
	began    command.Millis
	lastWall command.Millis
}

type inflowOrigin struct {
	exchange   *exchange
	connection *connection // of a publish
	diedIn     *queueState // of a dead letter
}

func (m *Machine) countInflow(from inflowOrigin, queues []*queueState) {
	run := &m.inflows.narrow
	if len(queues) >= wideRunQueues {
		run = &m.inflows.wide
	}
	if from != run.from || !slices.Equal(queues, run.queues) {
		m.inflows.end(run)
		run.from, run.queues, run.began = from, append(run.queues, queues...), m.state.Now
	}
	run.messages++
	run.lastWall = m.state.Wall
}

// ageInflows is for the end of an entry.
func (m *Machine) ageInflows() {
	f := &m.inflows
	if m.state.Now-f.wide.began >= wideRunMillis {
		f.end(&f.wide)
	}
	if m.state.Now-f.since >= inflowGeneration {
		f.previous, f.current, f.since = f.current, map[uint64]*[]command.Inflow{}, m.state.Now
	}
	f.end(&f.narrow)
}

func (f *inflows) end(run *inflowRun) {
	if len(run.queues) > 0 && run.from.exchange != nil {
		source, connection := run.from.describe()
		for _, q := range run.queues {
			if inflow := f.find(q, source, connection); inflow != nil {
				inflow.Add(run.lastWall, run.messages)
			}
		}
	}
	clear(run.queues)
	run.from, run.queues, run.messages = inflowOrigin{}, run.queues[:0], 0
}

func (o inflowOrigin) describe() (source command.Source, connection string) {
	source.Exchange = o.exchange.Name
	if o.diedIn != nil {
		source.DeadLettersOf = o.diedIn.Name
	}
	if conn := o.connection; conn != nil {
		source.User, source.Host, source.Client = conn.Peer.User, conn.Peer.PeerHost, conn.clientName
		connection = conn.Peer.Name
	}
	return source, connection
}

// find returns nil if there is no room.
func (f *inflows) find(q *queueState, source command.Source, connection string) *command.Inflow {
	list := f.current[q.ID]
	if list == nil {
		if len(f.current) >= maxInflowQueues || q.Reply {
			return nil
		}
		list = new(recentInflows(f.previous[q.ID]))
		if f.current == nil {
			f.current = map[uint64]*[]command.Inflow{}
		}
		f.current[q.ID] = list
	}
	i := indexOfSource(*list, &source)
	if i < 0 && len(*list) >= maxInflowSources {
		source, connection = command.Source{Exchange: source.Exchange}, ""
		i = indexOfSource(*list, &source)
	}
	if i < 0 {
		if len(*list) >= 2*maxInflowSources {
			return nil
		}
		i, *list = len(*list), append(*list, command.Inflow{Source: source})
	}
	(*list)[i].Connection = connection
	return &(*list)[i]
}

func indexOfSource(list []command.Inflow, source *command.Source) int {
	for i := range list {
		if list[i].Source == *source {
			return i
		}
	}
	return -1
}

// recentInflows copies the sources that sent something in the last generation of their queue's traffic.
func recentInflows(list *[]command.Inflow) []command.Inflow {
	if list == nil {
		return nil
	}
	var latest command.Millis
	for _, inflow := range *list {
		latest = max(latest, inflow.Last)
	}
	return slices.DeleteFunc(slices.Clone(*list), func(inflow command.Inflow) bool { return latest-inflow.Last > inflowGeneration })
}

func (w view) Inflows(vhost, name string) []command.Inflow {
	q, f := w.vhost(vhost).queue(name), &w.m.inflows
	f.end(&f.wide)
	switch {
	case q == nil:
		return nil
	case f.current[q.ID] != nil:
		return slices.Clone(*f.current[q.ID])
	default:
		return recentInflows(f.previous[q.ID])
	}
}

// clientNameOf is what a client calls itself, cut to the length of a name.
func clientNameOf(peer *command.Peer) string {
	value, _ := peer.ClientProperties.Get("connection_name")
	if name, given := value.Text(); given {
		return shortened(name)
	}
	return shortened(peer.ClientID)
}
