package amqp

import "encoding/binary"

// The bits of Properties.Flags, in wire order.
const (
	HasContentType uint16 = 1 << (15 - iota)
	HasContentEncoding
	HasHeaders
	HasDeliveryMode
	HasPriority
	HasCorrelationID
	HasReplyTo
	HasExpiration
	HasMessageID
	HasTimestamp
	HasType
	HasUserID
	HasAppID
	HasClusterID
)

// unknownFlags are the bits that class basic leaves unused, the continuation bit among them.
const unknownFlags = HasClusterID - 1

// Properties is a view of a content header's property flags and list.
// A field counts only while its bit is set in Flags.
type Properties struct {
	Flags           uint16
	ContentType     []byte
	ContentEncoding []byte
	Headers         Table
	DeliveryMode    uint8
	Priority        uint8
	CorrelationID   []byte
	ReplyTo         []byte
	Expiration      []byte
	MessageID       []byte
	Timestamp       uint64
	Type            []byte
	UserID          []byte
	AppID           []byte
	ClusterID       []byte
}

// Parse replaces p with a view of raw, which starts at the flags. It does not
// look inside Headers. Its error is an *Error that closes the connection.
func (p *Properties) Parse(raw []byte) error {
	r := reader{rest: raw}
	flags := r.uint16()
	*p = Properties{Flags: flags}
	if flags&unknownFlags != 0 {
		return ConnectionError(FrameError, "content header has unknown property flags 0x%04x", flags&unknownFlags)
	}
	if flags&HasContentType != 0 {
		p.ContentType = r.shortString()
	}
	if flags&HasContentEncoding != 0 {
		p.ContentEncoding = r.shortString()
	}
	if flags&HasHeaders != 0 {
		p.Headers = r.longString()
	}
	if flags&HasDeliveryMode != 0 {
		p.DeliveryMode = r.uint8()
	}
	if flags&HasPriority != 0 {
		p.Priority = r.uint8()
	}
	if flags&HasCorrelationID != 0 {
		p.CorrelationID = r.shortString()
	}
	if flags&HasReplyTo != 0 {
		p.ReplyTo = r.shortString()
	}
	if flags&HasExpiration != 0 {
		p.Expiration = r.shortString()
	}
	if flags&HasMessageID != 0 {
		p.MessageID = r.shortString()
	}
	if flags&HasTimestamp != 0 {
		p.Timestamp = r.uint64()
	}
	if flags&HasType != 0 {
		p.Type = r.shortString()
	}
	if flags&HasUserID != 0 {
		p.UserID = r.shortString()
	}
	if flags&HasAppID != 0 {
		p.AppID = r.shortString()
	}
	if flags&HasClusterID != 0 {
		p.ClusterID = r.shortString()
	}
	if !r.done() {
		return ConnectionError(FrameError, "content header's properties do not match its flags 0x%04x", flags)
	}
	return nil
}

// Append writes the flags, and then the properties that they name.
func (p *Properties) Append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, p.Flags&^unknownFlags)
	if p.Flags&HasContentType != 0 {
		dst = appendShortString(dst, p.ContentType)
	}
	if p.Flags&HasContentEncoding != 0 {
		dst = appendShortString(dst, p.ContentEncoding)
	}
	if p.Flags&HasHeaders != 0 {
		dst = appendLongString(dst, []byte(p.Headers))
	}
	if p.Flags&HasDeliveryMode != 0 {
		dst = append(dst, p.DeliveryMode)
	}
	if p.Flags&HasPriority != 0 {
		dst = append(dst, p.Priority)
	}
	if p.Flags&HasCorrelationID != 0 {
		dst = appendShortString(dst, p.CorrelationID)
	}
	if p.Flags&HasReplyTo != 0 {
		dst = appendShortString(dst, p.ReplyTo)
	}
	if p.Flags&HasExpiration != 0 {
		dst = appendShortString(dst, p.Expiration)
	}
	if p.Flags&HasMessageID != 0 {
		dst = appendShortString(dst, p.MessageID)
	}
	if p.Flags&HasTimestamp != 0 {
		dst = binary.BigEndian.AppendUint64(dst, p.Timestamp)
	}
	if p.Flags&HasType != 0 {
		dst = appendShortString(dst, p.Type)
	}
	if p.Flags&HasUserID != 0 {
		dst = appendShortString(dst, p.UserID)
	}
	if p.Flags&HasAppID != 0 {
		dst = appendShortString(dst, p.AppID)
	}
	if p.Flags&HasClusterID != 0 {
		dst = appendShortString(dst, p.ClusterID)
	}
	return dst
}

// AppendWithHeaders copies properties in wire form to dst, with headers added in
// place of any of the same names. It looks at nothing that follows the headers.
func AppendWithHeaders(dst, raw []byte, added Table) ([]byte, error) {
	r := reader{rest: raw}
	flags := r.uint16()
	if flags&HasContentType != 0 {
		r.shortString()
	}
	if flags&HasContentEncoding != 0 {
		r.shortString()
	}
	end := len(raw) - len(r.rest)
	var headers Table
	if flags&HasHeaders != 0 {
		headers = r.longString()
	}
	if r.short {
		return dst, ConnectionError(FrameError, "content header's properties do not match its flags 0x%04x", flags)
	}
	dst = append(append(binary.BigEndian.AppendUint16(dst, flags|HasHeaders), raw[2:end]...), 0, 0, 0, 0)
	start := len(dst)
	dst = headers.Merge(dst, added)
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return append(dst, r.rest...), nil
}
