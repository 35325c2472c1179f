package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren-broker/warren/internal/links"
)

const (
	drainInterval = time.Second

	// quietReadings in a row end a drain. One would not do: a retry queue may feed another that was just read.
	quietReadings = 3

	// stallPatience outlasts an election, and the time in which RabbitMQ notices a dead link.
	stallPatience = time.Minute
)

// drain empties one broker into the other.
type drain struct {
	*Migration
	Options
	vhosts []string
	phase  string
	source string // the broker's name
	read   reader // of that broker

	emptied map[name]int // how many readings have found a queue's links with nothing to do
}

// isSettled tells that the queue's links run, and see nothing to move.
func (q *QueueStatus) isSettled() bool {
	return !slices.ContainsFunc(q.links, func(l link) bool { return l.Status != links.Running || l.Backlog > 0 })
}

// lacksLink tells a stream that nothing copies. Only its link knows how much of it is left.
func (d *drain) lacksLink(q *QueueStatus) bool {
	from, _ := d.ends(q)
	copies := func(l link) bool { return (l.Role == links.Return) == (d.phase == links.Undoing) }
	return from != nil && from.isStream() && !slices.ContainsFunc(q.links, copies)
}

// ends gives the queue at the source and at the destination.
func (d *drain) ends(q *QueueStatus) (from, to *queue) {
	if d.phase == links.Undoing {
		return q.here, q.there
	}
	return q.there, q.here
}

// left trusts whichever count is higher: a link's omits what other consumers hold, and RabbitMQ's lags.
func (d *drain) left(q *QueueStatus) (messages int64) {
	for _, l := range q.links {
		if (l.Role == links.Return) == (d.phase == links.Undoing) {
			messages += l.Backlog
		}
	}
	if from, _ := d.ends(q); from != nil && !from.isStream() && !from.Exclusive {
		messages = max(messages, from.Messages)
	}
	return messages
}

func (d *drain) total(account []*QueueStatus) (left, moved int64) {
	for _, q := range account {
		left += d.left(q)
		moved += q.Fetched + q.Returned
	}
	return left, moved
}

// check refuses what would strand a client or overfill a queue, and then asks the operator.
func (d *drain) check(ctx context.Context) error {
	if err := d.checkClients(ctx); err != nil {
		return err
	}
	account, err := d.account(ctx, d.vhosts)
	if err != nil {
		return err
	}
	var full []name
	for _, q := range account {
		if d.phase == links.Undoing {
			d.noteBound(q)
		}
		from, to := d.ends(q)
		if from == nil || to == nil || from.Messages == 0 || !to.exceededBy(from) {
			continue
		}
		// Warren makes a link wait for room, which consumers will make. RabbitMQ would drop.
		if d.phase == links.Undoing || to.Consumers == 0 && to.Messages > 0 && !d.hasBegun(q.VHost) {
			full = append(full, q.name)
		}
	}
	if len(full) > 0 {
		return refuse("the messages at both brokers together pass the length limit of %s: raise the limit, or consume some", some(full))
	}
	left, _ := d.total(account)
	return d.Confirm(left)
}

// hasBegun tells that RabbitMQ's counts may still include what has just moved.
func (d *drain) hasBegun(vhost string) bool { return d.states[vhost].Phase == d.phase }

func (d *drain) checkClients(ctx context.Context) error {
	clients, err := readClients(ctx, d.read, d.vhosts)
	if err != nil || d.Force || len(clients) == 0 {
		return err
	}
	return refuse("clients are still connected to %s: %s (move them, or give --force)", d.source, some(clients))
}

// run returns once nothing is left, or nothing has moved for a long time.
func (d *drain) run(ctx context.Context) (account []*QueueStatus, err error) {
	if err := d.enter(ctx, d.phase, d.vhosts); err != nil {
		return nil, err
	}
	d.emptied = map[name]int{}
	var lastLeft, lastMoved int64
	for quiet, movedAt := 0, time.Now(); ; {
		latest, failure := d.account(ctx, d.vhosts)
		if failure == nil && d.phase == links.Undoing {
			failure = d.renewBounds(ctx, latest)
		}
		if failure == nil {
			account = latest
			left, moved := d.total(account)
			d.Progress(left)
			// A client that has come since, and keeps publishing, would make this run for ever.
			if moved != lastMoved && left >= lastLeft {
				if refusal, refused := errors.AsType[*Refusal](d.checkClients(ctx)); refused {
					return account, refusal
				}
			}
			quiet++
			if left != lastLeft || moved != lastMoved {
				lastLeft, lastMoved, movedAt, quiet = left, moved, time.Now(), 0
			}
			unfinished := d.unfinished(account)
			if len(unfinished) > 0 {
				quiet = 0
				failure = refuse("nothing has moved for %v, and the links keep trying: %s (mend that, and repeat the command)", stallPatience, some(unfinished))
			} else if quiet >= quietReadings || d.Force {
				return account, d.checkClients(ctx)
			}
		}
		if failure != nil && time.Since(movedAt) > stallPatience {
			return account, failure
		}
		if err := pause(ctx, drainInterval); err != nil {
			return account, err
		}
	}
}

// unfinished describes the queues that are not done. With clients left at the
// source a queue may never stay empty, so there it is enough that its links have caught up.
func (d *drain) unfinished(account []*QueueStatus) (described []string) {
	for _, q := range account {
		settled := q.isSettled() && !d.lacksLink(q)
		if settled {
			d.emptied[q.name]++
		}
		if d.Force && d.emptied[q.name] >= quietReadings || !d.Force && settled && d.left(q) == 0 {
			continue
		}
		text := fmt.Sprintf("%d left in %v", d.left(q), q.name)
		switch {
		case q.Error != "":
			text += ": " + q.Error
		case len(q.links) == 0:
			text += ", which cannot move"
		}
		described = append(described, text)
	}
	return described
}
