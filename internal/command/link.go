package command

// A link is a federation link or a shovel. The machine knows it only by a key
// in a vhost, and keeps who runs it, how it fares and what it has forwarded.

// Links.
const (
	OpClaimLink   Op = 80
	OpReportLink  Op = 81
	OpForgetLink  Op = 82
	OpForwardLink Op = 83
	OpNumberNext  Op = 84

	OpDiscardBuffer Op = 85
)

func (ClaimLink) Op() Op   { return OpClaimLink }
func (ReportLink) Op() Op  { return OpReportLink }
func (ForgetLink) Op() Op  { return OpForgetLink }
func (ForwardLink) Op() Op { return OpForwardLink }
func (NumberNext) Op() Op  { return OpNumberNext }

func (DiscardBuffer) Op() Op { return OpDiscardBuffer }

// ClaimLink makes the connection a link's owner until it ends, or is refused
// with amqp.ResourceLocked. Reply.Claim is higher than all before it, and
// voids them, so an owner claims again to fence its own earlier work.
type ClaimLink struct{ Key string }

// ReportLink replaces the status of a link that the connection owns, and its
// checkpoint unless that is empty.
type ReportLink struct {
	Key        string
	Status     LinkStatus
	Checkpoint []byte `cbor:"Memo"`
}

// ForgetLink deletes all that is kept of a link that the connection owns.
type ForgetLink struct{ Key string }

// ForwardLink makes the channel publish for a link, while Claim is its latest.
// A message then enters all of its queues or none: one that is full fails the
// channel with amqp.ResourceError, so nothing overtakes the message.
type ForwardLink struct {
	VHost, Key string
	Claim      uint64
	Window     int  // the most messages that the source may send again
	MustRoute  bool // a message that reaches no queue fails the channel

	// Queue takes each message, whatever its address. It must have room without pushing another out.
	Queue       string `cbor:",omitzero" since:"2"`
	KeepsDeaths bool   `cbor:",omitzero" since:"2"` // with Queue: x-death counts as the machine's own
}

// NumberNext gives the Mark of a forwarding channel's next publish. Those after
// it count up. One that the link has forwarded before is confirmed and dropped.
type NumberNext Mark

// DiscardBuffer lets a removed link delete its buffer, if that holds at most so
// many messages. Zero withdraws the order. It is a command of administration.
type DiscardBuffer struct {
	VHost, Key string
	Messages   uint64
}

// LinkStatus is what a link's owner last said of it.
type LinkStatus struct {
	Settings  string // a fingerprint of those that the rest was said under
	State     string
	URI       string // without credentials
	DestURI   string
	Error     string // the latest, even if the link has since recovered
	ErrorAt   Millis // wall time
	Since     Millis // wall time of the last change of State
	Forwarded uint64
	Rate      uint64 // messages a second
	Backlog   uint64 // messages at the source, those in flight included
}

// LinkInfo describes a link.
type LinkInfo struct {
	Key        string
	Owner      ConnectionRef
	NodeName   string // empty while it has no owner
	Status     LinkStatus
	Checkpoint []byte // for the next owner; it may hold passwords
	Highest    Mark   // of the messages forwarded
	Discard    uint64 // from the latest DiscardBuffer
	Placed     uint64 // messages put into the link's queue, exactly
}

// Demand tells whether a queue's own consumers want messages. Those of links do not count.
type Demand struct {
	Ready        int
	HasConsumers bool
	Idle         bool // one of them could take a message now
}

// LinkView is the part of View that links need.
type LinkView interface {
	Link(vhost, key string) (LinkInfo, bool)
	Links(vhost string) []LinkInfo
	Demand(vhost, queue string) Demand

	// Matching picks the names that a policy's pattern matches.
	Matching(pattern string, names []string) []string

	// BindingRevision moves when the bindings from an exchange change. It is
	// local to the node, and holds for one epoch.
	BindingRevision(vhost, exchange string) uint64
}
