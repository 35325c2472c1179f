package transport

// MessageSizeBounds are the inclusive upper bounds of SizeHistogram's buckets, in bytes.
var MessageSizeBounds = [...]uint64{100, 1e3, 1e4, 1e5, 1e6, 1e7, 5e7, 1e8}

// Stats are numbers about this node's clients.
type Stats struct {
	Sockets            int // open, whether logged in or not
	BlockedConnections int
	PublishingChannels int   // open, and have published
	BufferedBytes      int64 // that count against Config.BufferedBytes
	MessageSizes       SizeHistogram
}

// SizeHistogram counts published messages by the size of their bodies.
type SizeHistogram struct {
	// Buckets are not cumulative. The last one is for sizes above all MessageSizeBounds.
	Buckets  [len(MessageSizeBounds) + 1]uint64
	Count    uint64
	SumBytes uint64
}

// meter is a connection's session.Meter.
type meter Conn

func (m *meter) AddPublishers(channels int) {
	m.stats.PublishingChannels += channels
	(*Conn)(m).changeNotice(func(n *notice) { n.publishers += channels })
}

func (m *meter) Published(bodyBytes uint64) {
	h := &m.stats.MessageSizes
	bucket := 0
	for bucket < len(MessageSizeBounds) && bodyBytes > MessageSizeBounds[bucket] {
		bucket++
	}
	h.Buckets[bucket]++
	h.Count++
	h.SumBytes += bodyBytes
}

// Stats is cheap, and does not touch the cluster.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Sockets = len(s.connections)
	stats.BlockedConnections = int(s.blocked.Load())
	stats.BufferedBytes = s.budget.memoryBytes.Load()
	return stats
}

// fold moves the changes that a reader has gathered into the server's totals.
func (s *Server) fold(changes *Stats) {
	if changes.PublishingChannels == 0 && changes.MessageSizes.Count == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.PublishingChannels += changes.PublishingChannels
	sizes := &s.stats.MessageSizes
	for i, n := range changes.MessageSizes.Buckets {
		sizes.Buckets[i] += n
	}
	sizes.Count += changes.MessageSizes.Count
	sizes.SumBytes += changes.MessageSizes.SumBytes
	*changes = Stats{}
}
