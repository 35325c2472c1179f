package command

// OpRenewPrincipal is the op of RenewPrincipal.
const OpRenewPrincipal Op = 34

func (RenewPrincipal) Op() Op { return OpRenewPrincipal }

// Principal is all that a client may do in its connection's vhost, for one that
// is no stored user. It inherits nothing from a stored user of the same name.
type Principal struct {
	Tags      []string
	Grants    []Grant
	ExpiresAt Millis // the wall time at which its connection closes; 0 for never
}

// Grant gives one kind of access to the queues and exchanges whose names match a pattern.
type Grant struct {
	Access     Access
	Name       string
	RoutingKey string // a pattern for the keys on a topic exchange; empty for all
}

// Access is one of the three things that a permission grants.
type Access int

// The kinds of access.
const (
	Configure Access = iota
	Write
	Read
	Accesses
)

func (a Access) String() string { return [Accesses]string{"configure", "write", "read"}[a] }

// MaxGrants bounds those of one Principal.
const MaxGrants = 1000

// RenewPrincipal replaces the Principal of a connection that was opened with
// one. Send it on channel 0. Channels with a consumer that it no longer allows are closed.
type RenewPrincipal Principal
