package lab

import "slices"

// Mode is a way in which a whole run differs from the plain one.
type Mode string

// The modes.
const (
	TLS          Mode = "tls"           // clients, operators and links connect only through TLS
	HalfUpgraded Mode = "half-upgraded" // most nodes run the released build, until FinishUpgrade
	TwoSites     Mode = "two-sites"     // there is a second cluster
	FullLoad     Mode = "full-load"     // disks and segments are sized for clients that never rest
	Restore      Mode = "restore"       // at the end, the cluster is replaced by its backup
)

// Modes lists them.
var Modes = []Mode{TLS, HalfUpgraded, TwoSites, FullLoad, Restore}

// Condition says in which modes a fault or a workload has a place. The zero value means all.
type Condition struct{ Only, Never Mode }

// Holds tells whether the modes meet the condition.
func (c Condition) Holds(modes []Mode) bool {
	return (c.Only == "" || slices.Contains(modes, c.Only)) && !slices.Contains(modes, c.Never)
}

// Modes returns those in force.
func (l *Lab) Modes() []Mode {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.modes)
}

// In tells whether a mode is in force.
func (l *Lab) In(mode Mode) bool { return slices.Contains(l.Modes(), mode) }

// sizes are small, so that even a light load rolls segments, and makes a node that was away install a snapshot.
type sizes struct {
	imageBytes                          int64
	segment, snapshotEvery, trailingLog string
}

func (l *Lab) sizes() sizes {
	if l.In(FullLoad) {
		return sizes{512 << 20, "4MiB", "32MiB", "16MiB"}
	}
	return sizes{192 << 20, "256KiB", "1MiB", "256KiB"}
}
