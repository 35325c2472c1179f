package command

// DropReason is why a message went without reaching a consumer.
type DropReason uint8

// The reasons. Their order is part of the stored state.
const (
	DropExpired       DropReason = iota // its time to live, or a stream's age limit
	DropMaxLength                       // a length limit, or a stream's size limit
	DropDeliveryLimit                   // it came back too often
	DropRejected                        // a consumer rejected it
	DropCycle                           // it was a dead letter on its way round a loop
	DropRepeat                          // deduplication had seen its key
	DropUnroutable                      // it reached no queue, and was not returned
	DropPurged                          // its queue was purged
	DropDeleted                         // what held it was deleted
	DropRefused                         // a full queue or delayed exchange turned it away
	DropReasons

	// DeathReasons counts the first reasons, for which a message can become a dead letter instead.
	DeathReasons = DropCycle
)

// String gives RabbitMQ's name for a reason, where it has one.
func (r DropReason) String() string {
	return [DropReasons]string{
		"expired", "maxlen", "delivery_limit", "rejected", "cycle", "repeat", "unroutable", "purged", "deleted", "refused",
	}[r]
}

// LastDrop is the latest drop that nobody asked for, as this replica has seen it.
type LastDrop struct {
	Wall   Millis // 0 if there was none
	Reason DropReason
}

// Note leaves out purges, deletions and repeats, which are meant.
func (d *LastDrop) Note(wall Millis, reason DropReason) {
	if reason != DropPurged && reason != DropDeleted && reason != DropRepeat {
		*d = LastDrop{wall, reason}
	}
}

// Drops are running totals, indexed by DropReason.
type Drops [DropReasons]uint64
