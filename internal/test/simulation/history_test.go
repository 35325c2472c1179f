package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"
)

const maxFindings = 10

// history records one run. It goes straight to a file, which outlasts a panic.
type history struct {
	began time.Time
	file  *os.File
	stop  context.CancelFunc // ends the run at the first finding

	mu       sync.Mutex
	findings []string
	counts   map[string]int
}

func (h *history) now() time.Duration { return time.Since(h.began) }

func (h *history) note(format string, args ...any) {
	fmt.Fprintf(h.file, "%10.6f %s\n", h.now().Seconds(), fmt.Sprintf(format, args...))
}

// found records a broken guarantee.
func (h *history) found(format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.findings) < maxFindings {
		h.findings = append(h.findings, fmt.Sprintf(format, args...))
		h.note("FOUND: "+format, args...)
	}
	h.stop()
}

// count adds to the totals, which show what the runs have exercised.
func (h *history) count(what string, n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts[what] += n
}

// nodeLog is the slog.Handler of one process.
type nodeLog struct{ p *process }

func (l nodeLog) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || *debugLog
}

func (l nodeLog) Handle(_ context.Context, r slog.Record) error {
	if l.p.dead() {
		return nil
	}
	var line strings.Builder
	line.WriteString(r.Message)
	for attribute := range r.Attrs {
		line.WriteString(" " + attribute.String())
	}
	if r.Level >= slog.LevelError {
		l.p.world.found("%s logged an error: %s", l.p.name, line.String())
	}
	l.p.world.note("%s: %s", l.p.name, line.String())
	return nil
}

func (l nodeLog) WithAttrs([]slog.Attr) slog.Handler { return l }
func (l nodeLog) WithGroup(string) slog.Handler      { return l }
