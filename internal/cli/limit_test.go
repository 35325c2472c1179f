package cli

import "testing"

func TestLimitsAreSetShownAndCleared(t *testing.T) {
	s := newShell(t)
	s.ok("declare queue jobs")
	s.ok("publish '' jobs hello")
	s.ok("vhost set-limit / max-stored-bytes 1KiB")
	s.shows("vhost limits", `{"max-stored-bytes":1024} -`)
	s.ok("vhost set-limit / max-stored-bytes 5")
	s.shows("vhost limits", `{"max-stored-bytes":5} ["max-stored-bytes"]`)
	s.shows("vhost limits --json", `"stored_bytes": 15`) // the body and its envelope
	s.fails(exitUnavailable, "publish '' jobs more", "the vhost is at its max-stored-bytes (5)")
	s.ok("vhost clear-limit / max-stored-bytes")
	s.ok("publish '' jobs more")

	s.ok("user set-limit guest max-channels 9")
	s.shows("user limits", `guest {"max-channels":9}`)
	s.ok("user clear-limit guest max-channels")
	s.shows("user limits", "guest -")

	s.fails(exitUsage, "user set-limit guest max-queues 1", "max-connections, max-channels")
	s.fails(exitUsage, "vhost set-limit / max-queues 1KiB", "whole number")
	s.fails(exitUsage, "vhost set-limit / max-stored-bytes much", "such as 20GiB")
	s.fails(exitRefused, "vhost set-limit / max-publish-rate 0", "must be from 1")
	s.fails(exitNotFound, "vhost set-limit absent max-queues 1", `no vhost "absent"`)
}
