package overlay

// Plant is a bug that the suite must catch.
type Plant struct {
	Name     string
	Faults   []string // that can bring it out
	Workload string   // in which it shows
	Findings []string // of which a checker must report one
	Patches  []Patch
}

// PlantNames lists the planted bugs' names.
func PlantNames() (names []string) {
	for _, p := range Plants {
		names = append(names, p.Name)
	}
	return names
}

// Plants lists the planted bugs.
var Plants = []Plant{
	{
		// The log's appends are not synced. Its other files are, so the nodes start again without complaint.
		// Before the first snapshot, the queue is lost with its messages.
		Name: "no-fsync", Workload: "work", Faults: []string{"power-all"},
		Findings: []string{"confirmed and never delivered", "NOT_FOUND - no queue 'work'"},
		Patches: []Patch{{
			File: "internal/store/segment.go",
			Old:  "sync() error {\n\tif err := w.handle.Sync(); err != nil {",
			New:  "sync() error {\n\tif err := error(nil); err != nil {",
		}},
	},
	{
		// A publish is confirmed as soon as it is read, and the machine's own confirm is dropped.
		Name: "early-confirm", Workload: "work", Faults: []string{"strand"}, Findings: []string{"confirmed and never delivered"},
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
		// A node sends a batch again when the disks keep it waiting for the first.
		Name: "applied-twice", Workload: "work", Faults: []string{"stall-disks"}, Findings: []string{"delivered twice as new"},
		Patches: []Patch{
			{File: "fsm/machine.go", Old: "header.Sequence == e.Sequence+1", New: "header.Sequence <= e.Sequence+1"},
			{File: "fsm/machine.go", Old: "e.Sequence++", New: "e.Sequence = max(e.Sequence, header.Sequence)"},
		},
	},
	{
		// A shovel acks at its source what a full destination has refused.
		Name: "shovel-acks-refused", Workload: "push-shovel", Faults: []string{"kill"}, Findings: []string{"confirmed and never delivered"},
		Patches: []Patch{{File: "federation/pump.go", Old: "again = append(again, m)\n", New: "done = append(done, m)\n"}},
	},
	{
		// A delivery of AMQP 1.0 is accepted as soon as it is read, and not when it commits.
		Name: "amqp10-early-accept", Workload: "amqp10", Faults: []string{"strand"}, Findings: []string{"confirmed and never delivered"},
		Patches: []Patch{{
			File: "transport/amqp10/incoming.go",
			Old:  "if refusal := awaiting.add(l, a); refusal != nil {",
			New:  "c.answer(l, a, proto.Accepted)\nif refusal := (*proto.Error)(nil); refusal != nil {",
		}},
	},
	{
		// A message with QoS 2 that is sent again before its PUBREL is taken as a new one.
		Name: "mqtt-forgets-receipt", Workload: "mqtt-qos2", Faults: []string{"kill"}, Findings: []string{"delivered twice as new"},
		Patches: []Patch{{File: "fsm/mqtt_publish.go", Old: "s.Received = slices.Insert(s.Received, i, p.packetID)", New: "_ = i"}},
	},
	{
		// The RECEIPT of a SEND does not wait for the commit.
		Name: "stomp-early-receipt", Workload: "stomp", Faults: []string{"strand"}, Findings: []string{"confirmed and never delivered"},
		Patches: []Patch{{
			File: "transport/stomp/receipts.go",
			Old:  "c.receipts.bytes.Add(r.bytes())\n",
			New: `if r.publish > 0 {
					c.conn.Session.Send(c.appendReceipt(nil, r.id))
					return nil
				}
				c.receipts.bytes.Add(r.bytes())
				`,
		}},
	},
}
