package definitions

import "log/slog"

// maxNotes bounds each list of a Report.
const maxNotes = 1000

// Report tells what an import did, or in a dry run would do.
type Report struct {
	DryRun bool `json:"dry_run"`

	// Counts has a Tally for each list of the document that has entries.
	Counts map[string]*Tally `json:"counts"`

	// Changes name what was created or updated, the updates first.
	Changes []Change `json:"changes"`

	// Skipped are entries that were not applied; Ignored are parts of entries,
	// and of the document, that mean nothing here.
	Skipped []Note `json:"skipped"`
	Ignored []Note `json:"ignored"`
}

// Tally counts a list's entries by what became of them.
type Tally struct {
	Created   int `json:"created"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
	Skipped   int `json:"skipped"`
}

func (t *Tally) countOf(exists, same bool) *int {
	switch {
	case !exists:
		return &t.Created
	case same:
		return &t.Unchanged
	default:
		return &t.Updated
	}
}

// Change is an entry that makes a difference.
type Change struct {
	List   string `json:"list"`
	VHost  string `json:"vhost"`
	Name   string `json:"name"`
	Action string `json:"action"` // created or updated
}

// Note is a remark on one entry.
type Note struct {
	Entry  string `json:"entry"`
	Reason string `json:"reason"`
}

func addNote(notes *[]Note, entry, reason string) {
	if len(*notes) < maxNotes {
		*notes = append(*notes, Note{entry, reason})
	}
}

// Log records an import, with a warning for the first few things that it left out.
func (r *Report) Log(logger *slog.Logger) {
	const maxWarnings = 20
	var all Tally
	for _, t := range r.Counts {
		all = Tally{all.Created + t.Created, all.Updated + t.Updated, all.Unchanged + t.Unchanged, all.Skipped + t.Skipped}
	}
	logger.Info("imported definitions", "created", all.Created, "updated", all.Updated, "unchanged", all.Unchanged, "skipped", all.Skipped)
	for _, note := range r.Skipped[:min(len(r.Skipped), maxWarnings)] {
		logger.Warn("skipped a definition", "entry", note.Entry, "reason", note.Reason)
	}
	for _, note := range r.Ignored[:min(len(r.Ignored), maxWarnings)] {
		logger.Warn("ignored part of the definitions", "entry", note.Entry, "reason", note.Reason)
	}
}

// InvalidError is a fault in a document. Nothing was changed.
type InvalidError struct{ Note }

func (e *InvalidError) Error() string { return e.Entry + ": " + e.Reason }
