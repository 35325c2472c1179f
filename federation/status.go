package federation

import (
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
)

// status gathers what the goroutines of a link know of it.
type status struct {
	logger  *slog.Logger
	changed signal

	mu          sync.Mutex
	now         command.LinkStatus
	ready, held uint64       // at the source, and in this node's memory
	obstacle    func() error // of the present sink
	obstructed  bool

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
	if s.obstructed = false; s.now.State != state {
		s.now.State, s.now.Since = state, wallNow()
		s.changed.raise()
	}
}

func (s *status) running() { s.locked(s.enterRunning) }

func (s *status) enterRunning() {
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
func (s *status) watch(obstacle func() error) { s.locked(func() { s.obstacle = obstacle }) }

func (s *status) setReady(messages uint64) { s.locked(func() { s.ready = messages }) }

func (s *status) progress(forwarded, held int) {
	s.locked(func() { s.now.Forwarded, s.held = s.now.Forwarded+uint64(forwarded), uint64(held) })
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
	if s.obstacle != nil {
		switch err := s.obstacle(); {
		case err != nil && s.now.State == links.Running:
			s.record(err)
			s.enter(links.Failing)
			s.obstructed = true
		case err == nil && s.obstructed:
			s.enterRunning()
		}
	}
	s.now.Backlog = s.ready + s.held
	return s.now
}
