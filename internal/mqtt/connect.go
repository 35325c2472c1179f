package mqtt

import "encoding/binary"

const (
	reservedFlag   = 0x01
	cleanStartFlag = 0x02
	willFlag       = 0x04
	willQoSShift   = 3
	willRetainFlag = 0x20
	passwordFlag   = 0x40
	userFlag       = 0x80
)

// Connect is a CONNECT packet.
type Connect struct {
	Version          Version
	CleanStart       bool
	KeepAliveSeconds uint16
	Properties       Properties
	ClientID         string
	Will             *Publish // nil for none, as are the next three
	WillPayload      []byte
	User, Password   []byte
}

func (v Version) protocolName() string {
	if v == V31 {
		return "MQIsdp"
	}
	return "MQTT"
}

// Parse reads the packet after its header. It sets Version as soon as that is
// known, so that a refusal can be put in the client's terms.
func (c *Connect) Parse(body []byte) *Error {
	f := fields{rest: body}
	name, version := string(f.binary()), Version(f.byte())
	switch {
	case f.err != nil || name != V31.protocolName() && name != V5.protocolName():
		return Errorf(MalformedPacket, "the CONNECT does not name MQTT")
	case version < V31 || version > V5 || name != version.protocolName():
		return Errorf(UnsupportedVersion, "protocol %s of level %d is none of MQTT 3.1, 3.1.1 and 5", name, version)
	}
	flags := f.byte()
	*c = Connect{Version: version, CleanStart: flags&cleanStartFlag != 0, KeepAliveSeconds: uint16(f.number(2))}
	c.Properties = f.properties(version, ofConnect)
	c.ClientID = string(f.text())
	will := Publish{QoS: flags >> willQoSShift & 3, Retain: flags&willRetainFlag != 0}
	switch {
	case flags&reservedFlag != 0, will.QoS > 2, version < V5 && flags&(userFlag|passwordFlag) == passwordFlag:
		f.fail(Errorf(MalformedPacket, "a CONNECT cannot have the flags 0x%02X", flags))
	case flags&willFlag != 0:
		will.Properties, will.Topic = f.properties(version, ofWill), f.text()
		c.Will, c.WillPayload = &will, f.binary()
	case version > V31 && (will.QoS > 0 || will.Retain):
		f.fail(Errorf(MalformedPacket, "a CONNECT without a will has the QoS or retain flag of one"))
	}
	// MQTT 3.1 lets the packet end where a flag promises more.
	if flags&userFlag != 0 && (version > V31 || len(f.rest) > 0) {
		c.User = f.text()
	}
	if flags&passwordFlag != 0 && (version > V31 || len(f.rest) > 0) {
		c.Password = f.binary()
	}
	return f.end()
}

// Append appends the packet.
func (c *Connect) Append(dst []byte) []byte {
	var flags byte
	payload := appendString(nil, c.ClientID)
	if c.CleanStart {
		flags |= cleanStartFlag
	}
	if will := c.Will; will != nil {
		flags |= willFlag | will.QoS<<willQoSShift
		if will.Retain {
			flags |= willRetainFlag
		}
		payload = appendProperties(payload, c.Version, will.Properties)
		payload = appendString(appendString(payload, will.Topic), c.WillPayload)
	}
	if c.User != nil {
		flags |= userFlag
		payload = appendString(payload, c.User)
	}
	if c.Password != nil {
		flags |= passwordFlag
		payload = appendString(payload, c.Password)
	}
	body := append(appendString(nil, c.Version.protocolName()), byte(c.Version), flags)
	body = appendProperties(binary.BigEndian.AppendUint16(body, c.KeepAliveSeconds), c.Version, c.Properties)
	return AppendPacket(dst, CONNECT, append(body, payload...))
}

// Connack is a CONNACK packet. Before version 5, Reason is a ReturnCode.
type Connack struct {
	SessionPresent bool
	Reason         Reason
	Properties     Properties
}

// ParseConnack reads the packet after its header.
func ParseConnack(body []byte, version Version) (Connack, *Error) {
	f := fields{rest: body}
	c := Connack{SessionPresent: f.byte()&1 != 0, Reason: Reason(f.byte()), Properties: f.properties(version, ofConnack)}
	return c, f.end()
}

// Append appends the packet. MQTT 3.1 has no word for a present session.
func (c Connack) Append(dst []byte, version Version) []byte {
	body := []byte{0, byte(c.Reason)}
	if c.SessionPresent && version > V31 {
		body[0] = 1
	}
	return AppendPacket(dst, CONNACK, appendProperties(body, version, c.Properties))
}

// Disconnect is a DISCONNECT packet.
type Disconnect struct {
	Reason     Reason
	Properties Properties
}

// ParseDisconnect reads the packet after its header.
func ParseDisconnect(body []byte, version Version) (d Disconnect, err *Error) {
	f := fields{rest: body}
	d.Reason, d.Properties = f.outcome(version, ofDisconnect)
	return d, f.end()
}

// Append appends the packet, which is empty before version 5.
func (d Disconnect) Append(dst []byte, version Version) []byte {
	if version < V5 {
		return AppendPacket(dst, DISCONNECT, nil)
	}
	return AppendPacket(dst, DISCONNECT, appendProperties([]byte{byte(d.Reason)}, version, d.Properties))
}
