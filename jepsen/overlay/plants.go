package overlay

// Plant is a bug that the suite must catch.
type Plant struct {
	Name    string
	Faults  []string // that can bring it out
	Finding string   // that a checker must report
	Patches []Patch
}

// Plants lists the planted bugs.
var Plants = []Plant{
	{
		// The log's appends are not synced. Its other files are, so the nodes start again without complaint.
		Name: "no-fsync", Faults: []string{"power-all"}, Finding: "confirmed and never delivered",
		Patches: []Patch{{
			File: "internal/store/segment.go",
			Old:  "sync() error {\n\tif err := w.handle.Sync(); err != nil {",
			New:  "sync() error {\n\tif err := error(nil); err != nil {",
		}},
	},
	{
		// A publish is confirmed as soon as it is read, and the machine's own confirm is dropped.
		Name: "early-confirm", Faults: []string{"cut-leader", "halves", "kill-all"}, Finding: "confirmed and never delivered",
		Patches: []Patch{
			{File: "transport/amqp091/channel.go", Old: "type channel struct {", New: "type channel struct {\nread uint64"},
			{File: "transport/amqp091/encode.go", Old: "case session.Confirmed:", New: "case session.Confirmed:\nreturn dst"},
			{File: "transport/amqp091/decode.go", Old: "err = ch.handleContent(frame)", New: `err = ch.handleContent(frame)
				if err == nil && !ch.receiving() {
					ch.read++
					c.send(ch.number, &amqp.BasicAck{DeliveryTag: ch.read})
				}`},
		},
	},
	{
		// The machine applies a batch whose number it has already seen.
		// A node resends a committed batch when it is slow to see the commit.
		Name: "applied-twice", Faults: []string{"pause", "slow-fsync", "kill-leaders"}, Finding: "delivered twice as new",
		Patches: []Patch{
			{File: "fsm/machine.go", Old: "header.Sequence == e.Sequence+1", New: "header.Sequence <= e.Sequence+1"},
			{File: "fsm/machine.go", Old: "e.Sequence++", New: "e.Sequence = max(e.Sequence, header.Sequence)"},
		},
	},
}
