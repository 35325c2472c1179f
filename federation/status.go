package federation

import (
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
)

const (
	maxErrorBytes  = 1024
	repeatLogAfter = time.Minute

	// adviceEnding marks advice in the stored error, so that any owner can clear it.
	adviceEnding = "; no message has come from it yet"
)

// status gathers what the goroutines of a link know of it.
type status struct {
	logger  *slog.Logger
	changed signal

	mu          sync.Mutex
	now         command.LinkStatus
	ready, held uint64       // at the source, and in this node's memory
	blocked     func() error // of the present sink
	wasBlocked  bool
	fault       error // keeps the link from counting as running until it reconnects

	measuredAt    time.Time
	measuredCount uint64

	loggedAt    time.Time
	loggedError string
	loggedState string
}

func newStatus(last command.LinkStatus, logger *slog.Logger) *status {
	last.State, last.Rate = "", 0
	return &status{logger: logger, changed: newSignal(), now: last, ready: last.Backlog, measuredAt: time.Now(), measuredCount: last.Forwarded}
}

func wallNow() command.Millis { return command.Millis(time.Now().UnixMilli()) }

func (s *status) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// begin leaves a failing link failing until a retry has worked.
func (s *status) begin(e entry) {
	s.locked(func() {
		s.fault = nil
		if s.now.State != links.Failing || s.now.Settings != e.fingerprint {
			s.now.Settings = e.fingerprint
			s.now.URI, s.now.DestURI = e.FirstURIs()
			s.enter(links.Starting)
		}
	})
}

func (s *status) setSource(uri links.URI) { s.locked(func() { s.now.URI = uri.Shown }) }

func (s *status) setDest(uri links.URI) { s.locked(func() { s.now.DestURI = uri.Shown }) }

func (s *status) enter(state string) {
	s.wasBlocked = false
	if s.now.State != state {
		s.now.State, s.now.Since = state, wallNow()
		s.changed.raise()
	}
}

func (s *status) running() { s.locked(s.enterRunning) }

func (s *status) enterRunning() {
	if s.fault != nil {
		s.record(s.fault)
		s.enter(links.Failing)
		return
	}
	s.enter(links.Running)
	if s.loggedState != links.Running {
		s.loggedState = links.Running
		s.logger.Info("a link is running", "uri", s.now.URI)
	}
}

func (s *status) fail(err error) {
	s.locked(func() {
		s.record(err)
		s.enter(links.Failing)
	})
}

// setFault is for a link that forwards what it has, and can get no more.
func (s *status) setFault(err error) {
	s.locked(func() {
		s.fault = err
		s.enterRunning()
	})
}

// advise shows a warning that the next forwarded message disproves.
func (s *status) advise(text string) { s.warn(errors.New(text + adviceEnding)) }

// keep describes the buffer of a removed link.
func (s *status) keep(messages uint64) {
	s.locked(func() {
		s.ready, s.now.Error, s.now.ErrorAt = messages, "", 0
		s.enter(links.Starting)
		s.changed.raise()
	})
}

// warn shows an error that does not stop the link.
func (s *status) warn(err error) { s.locked(func() { s.record(err) }) }

func (s *status) record(err error) {
	text := err.Error()
	s.now.Error, s.now.ErrorAt = strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], "?"), wallNow()
	if s.now.Error != s.loggedError || time.Since(s.loggedAt) > repeatLogAfter {
		s.loggedAt, s.loggedError, s.loggedState = time.Now(), s.now.Error, links.Failing
		s.logger.Warn("a link met an error", "uri", s.now.URI, "error", s.now.Error)
	}
}

// watch names what to ask whether the destination takes messages. The pump
// cannot tell us, for it may be stuck in a write.
func (s *status) watch(blocked func() error) { s.locked(func() { s.blocked = blocked }) }

func (s *status) setReady(messages uint64) { s.locked(func() { s.ready = messages }) }

func (s *status) progress(forwarded, held int) {
	s.locked(func() {
		s.now.Forwarded, s.held = s.now.Forwarded+uint64(forwarded), uint64(held)
		if forwarded > 0 && strings.HasSuffix(s.now.Error, adviceEnding) {
			s.now.Error, s.now.ErrorAt = "", 0
		}
	})
}

func (s *status) holdsNone() (none bool) {
	s.locked(func() { none = s.held == 0 })
	return none
}

// giveBack counts the held messages as the source's again.
func (s *status) giveBack() { s.locked(func() { s.ready, s.held = s.ready+s.held, 0 }) }

func (s *status) measureRate() {
	s.locked(func() {
		elapsed := time.Since(s.measuredAt)
		if elapsed < time.Second/2 {
			return
		}
		s.now.Rate = uint64(float64(s.now.Forwarded-s.measuredCount)/elapsed.Seconds() + 0.5)
		s.measuredAt, s.measuredCount = time.Now(), s.now.Forwarded
	})
}

func (s *status) sample() command.LinkStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blocked != nil {
		switch err := s.blocked(); {
		case err != nil && s.now.State == links.Running:
			s.record(err)
			s.enter(links.Failing)
			s.wasBlocked = true
		case err == nil && s.wasBlocked:
			s.enterRunning()
		}
	}
	s.now.Backlog = s.ready + s.held
	return s.now
}
