package lab

import (
	"bufio"
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"time"
)

const watchInterval = 500 * time.Millisecond

// Activity counts what nodes did. Files are sampled, so their counts are lower bounds.
type Activity struct {
	Snapshots       int `json:"snapshots"` // taken or installed
	Installs        int `json:"installs"`
	DeletedSegments int `json:"deleted_segments"`
	Packs           int `json:"packs"` // files of bodies that were copied forward or installed
	Elections       int `json:"elections"`
	SelfStops       int `json:"self_stops"` // after a disk fault or a removal
}

// Add adds other's counts.
func (a *Activity) Add(other Activity) {
	a.Snapshots += other.Snapshots
	a.Installs += other.Installs
	a.DeletedSegments += other.DeletedSegments
	a.Packs += other.Packs
	a.Elections += other.Elections
	a.SelfStops += other.SelfStops
}

// readLog copies a process's output to the node's log, and returns the line that best explains its end.
func (n *Node) readLog(output io.Reader) (lastWords string) {
	panicked := false
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return lastWords
		}
		_, _ = n.log.WriteString(line) // the verdict does not depend on it
		if !panicked {
			lastWords = strings.TrimSpace(line)
			panicked = strings.HasPrefix(line, "panic:") || strings.HasPrefix(line, "fatal error:")
		}
		n.noteRecord(line)
	}
}

func (n *Node) noteRecord(line string) {
	var record struct {
		Msg, Leader string
		Term        uint64
	}
	if json.Unmarshal([]byte(line), &record) != nil {
		return
	}
	if record.Msg == "new leader" {
		n.cluster.noteLeader(record.Leader, record.Term)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case record.Msg == "new leader" && record.Leader == n.Name:
		n.activity.Elections++
	case record.Msg == "caught up by snapshot":
		n.activity.Installs++
	}
}

func (n *Node) watchFiles() {
	for range time.Tick(watchInterval) {
		n.mu.Lock() // an open folder would make an unmount fail
		if n.process != nil {
			n.countFiles()
		}
		n.mu.Unlock()
	}
}

func (n *Node) countFiles() {
	present := map[string]bool{}
	for _, path := range n.listFiles() {
		present[path] = true
		switch extension := filepath.Ext(path); {
		case n.files[path]:
		case extension == ".snap":
			n.activity.Snapshots++
		case extension == ".pack":
			n.activity.Packs++
		}
	}
	for path := range n.files {
		if !present[path] && filepath.Ext(path) == ".seg" {
			n.activity.DeletedSegments++
		}
	}
	n.files = present
}
