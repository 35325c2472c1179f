package api

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

const (
	// defaultPatience is how long a delivery may go unacked, or a message wait, before that is a problem.
	defaultPatience = 30 * time.Second

	// maxProblemsOfKind bounds an answer. The worst of each kind are kept.
	maxProblemsOfKind = 20
)

var doctorRoutes = []route{{"GET", "doctor", management, (*request).doctor}}

type severity string

const (
	critical severity = "critical" // clients are stopped
	warning  severity = "warning"
	notice   severity = "notice" // it may well be meant
)

var severities = []severity{critical, warning, notice}

// problem is one finding of the doctor.
type problem struct {
	Severity severity `json:"severity"`
	Kind     string   `json:"kind"`
	Summary  string   `json:"summary"`
	Cause    string   `json:"cause"`
	Next     string   `json:"next"` // a command

	// What it is about.
	Node       string `json:"node,omitempty"`
	VHost      string `json:"vhost,omitempty"`
	Queue      string `json:"queue,omitempty"`
	Exchange   string `json:"exchange,omitempty"`
	Connection string `json:"connection,omitempty"`

	size int64 // ranks it among those of its kind
}

// examination gathers problems.
type examination struct {
	*request
	patience command.Millis
	now      command.Millis
	problems map[string][]problem // by kind
	omitted  int
}

// problemKinds are in the order of their rank within a severity.
var problemKinds = []string{
	"no_majority", "alarm", "vhost_blocked", "node_down", "certificate", "stuck_consumer", "growing_queue", "dead_letters", "link_down", "drops",
	"node_behind", "node_drained", "upgrade", "no_consumer",
}

func worstFirst(a, b problem) int {
	return cmp.Or(
		cmp.Compare(slices.Index(severities, a.Severity), slices.Index(severities, b.Severity)),
		cmp.Compare(slices.Index(problemKinds, a.Kind), slices.Index(problemKinds, b.Kind)),
		cmp.Compare(b.size, a.size),
	)
}

func (e *examination) found(p problem) {
	list := append(e.problems[p.Kind], p)
	slices.SortStableFunc(list, worstFirst)
	if len(list) > maxProblemsOfKind {
		list = list[:maxProblemsOfKind]
		e.omitted++
	}
	e.problems[p.Kind] = list
}

// doctor shows nodes to monitors, and to everyone the vhosts that they may see.
func (r *request) doctor() error {
	patience, err := r.number("patience", int(defaultPatience.Milliseconds()), 0, int(30*24*time.Hour/time.Millisecond))
	if err != nil {
		return err
	}
	e := &examination{request: r, patience: command.Millis(patience), now: wallNow(), problems: map[string][]problem{}}
	// Without a majority nothing moves, so every consumer would look stuck.
	if e.examineCluster() {
		for vhost := range r.vhostsUnless(monitoring) {
			e.examineVHost(&vhost)
		}
	}
	problems := []problem{}
	for _, kind := range problemKinds {
		problems = append(problems, e.problems[kind]...)
	}
	slices.SortStableFunc(problems, worstFirst)
	return r.send(http.StatusOK, map[string]any{"node": r.NodeName, "problems": problems, "omitted": e.omitted})
}

var plainWord = regexp.MustCompile(`^[\w./:@=+,][\w./:@=+,-]*$`)

// commandLine quotes each name for a shell, since an operator will paste it into one.
func commandLine(start, vhost string, names ...string) string {
	words := []string{"warren", start}
	if vhost != "" && vhost != "/" {
		words = append(words, "--vhost="+shellWord(vhost))
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "-") }) {
		words = append(words, "--")
	}
	for _, name := range names {
		words = append(words, shellWord(name))
	}
	return strings.Join(words, " ")
}

func shellWord(name string) string {
	if plainWord.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

func inVHost(kind, name, vhost string) string {
	return fmt.Sprintf("%s %q in vhost %q", kind, name, vhost)
}

func (e *examination) since(wall command.Millis) time.Duration {
	return (time.Duration(max(e.now-wall, 0)) * time.Millisecond).Round(time.Second)
}
