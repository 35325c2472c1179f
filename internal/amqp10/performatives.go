package amqp10

import "math"

// Each Parse here takes the Fields of a Frame, into which Values and slices keep pointing.

// Open starts a connection.
type Open struct {
	ContainerID, Hostname string
	FrameMax              uint32
	ChannelMax            uint16
	IdleTimeoutMillis     uint32
	Offered, Properties   Value
}

// Parse fills in the defaults too.
func (o *Open) Parse(list Value) *Error {
	f := fieldsOf(list)
	o.ContainerID, o.Hostname = string(f.bytes()), string(f.bytes())
	o.FrameMax = f.optional().Or(math.MaxUint32)
	o.ChannelMax = uint16(f.upTo(math.MaxUint16).Or(math.MaxUint16))
	o.IdleTimeoutMillis = f.optional().Value
	f.skip(2) // locales
	o.Offered = f.value()
	f.skip(1) // desired capabilities
	o.Properties = f.ofKind(KindMap)
	return f.err("open")
}

// AppendFrame encodes it.
func (o *Open) AppendFrame(dst []byte) []byte {
	b := NewFrame(dst, 0, OpenType)
	b.String(o.ContainerID).Value(stringOrNull(o.Hostname)).Uint(o.FrameMax).Ushort(o.ChannelMax)
	b.Optional(Optional{o.IdleTimeoutMillis, o.IdleTimeoutMillis != 0})
	return b.Null().Null().Value(o.Offered).Null().Value(o.Properties).EndFrame(0)
}

func stringOrNull(s string) Value {
	if s == "" {
		return Value{}
	}
	return String(s)
}

// Begin starts a session.
type Begin struct {
	RemoteChannel                                  Optional
	NextOutgoingID, IncomingWindow, OutgoingWindow uint32
	HandleMax                                      uint32
}

// Parse fills in the defaults too.
func (p *Begin) Parse(list Value) *Error {
	f := fieldsOf(list)
	p.RemoteChannel = f.upTo(math.MaxUint16)
	p.NextOutgoingID, p.IncomingWindow, p.OutgoingWindow = f.mandatory(), f.mandatory(), f.mandatory()
	p.HandleMax = f.optional().Or(math.MaxUint32)
	return f.err("begin")
}

// AppendFrame encodes it.
func (p *Begin) AppendFrame(dst []byte, channel uint16) []byte {
	b := NewFrame(dst, channel, BeginType)
	if p.RemoteChannel.Set {
		b.Ushort(uint16(p.RemoteChannel.Value))
	} else {
		b.Null()
	}
	return b.Uint(p.NextOutgoingID).Uint(p.IncomingWindow).Uint(p.OutgoingWindow).Uint(p.HandleMax).EndFrame(0)
}

// Role is the end of a link that a frame speaks for.
type Role bool

// The roles.
const (
	Sender   Role = false
	Receiver Role = true
)

// The settle modes of a sender, and then of a receiver.
const (
	SendUnsettled = 0
	SendSettled   = 1
	SendMixed     = 2

	SettleFirst  = 0
	SettleSecond = 1
)

// Attach starts a link.
type Attach struct {
	Name                     string
	Handle                   uint32
	Role                     Role
	SenderMode, ReceiverMode uint8
	Source, Target           Value
	InitialDeliveryCount     uint32
	MaxMessageBytes          uint64 // 0 for no limit
	Offered, Properties      Value
}

// Parse fills in the defaults too.
func (a *Attach) Parse(list Value) *Error {
	f := fieldsOf(list)
	a.Name, a.Handle, a.Role = string(f.bytes()), f.mandatory(), f.role()
	a.SenderMode, a.ReceiverMode = uint8(f.upTo(SendMixed).Or(SendMixed)), uint8(f.upTo(SettleSecond).Value)
	a.Source, a.Target = f.ofKind(KindDescribed), f.ofKind(KindDescribed)
	f.skip(2) // unsettled deliveries, of which the broker resumes none
	a.InitialDeliveryCount = f.optional().Value
	a.MaxMessageBytes, _ = f.ofKind(KindUnsigned).Uint()
	a.Offered = f.value()
	f.skip(1) // desired capabilities
	a.Properties = f.ofKind(KindMap)
	return f.err("attach")
}

// AppendFrame encodes it.
func (a *Attach) AppendFrame(dst []byte, channel uint16) []byte {
	b := NewFrame(dst, channel, AttachType)
	b.String(a.Name).Uint(a.Handle).Bool(bool(a.Role)).Ubyte(a.SenderMode).Ubyte(a.ReceiverMode)
	b.Value(a.Source).Value(a.Target).Null().Bool(false).Optional(Optional{a.InitialDeliveryCount, a.Role == Sender})
	if a.MaxMessageBytes == 0 {
		b.Null()
	} else {
		b.Ulong(a.MaxMessageBytes)
	}
	return b.Value(a.Offered).Null().Value(a.Properties).EndFrame(0)
}

// Terminus is a link's source or target.
type Terminus struct {
	Type         Descriptor // SourceType or TargetType
	Address      string
	Durable      uint32
	ExpiryPolicy Value
	Dynamic      bool
	Capabilities Value

	// A source's own.
	DistributionMode, Filter, DefaultOutcome, Outcomes Value
}

// Parse takes a whole described value, which must be of the given type.
func (t *Terminus) Parse(v Value, want Descriptor) *Error {
	var list Value
	t.Type, list = v.Type()
	if t.Type != want || list.Kind() != KindList {
		return Errorf(InvalidField, "the link lacks its source or target")
	}
	f := fieldsOf(list)
	t.Address, t.Durable, t.ExpiryPolicy = string(f.bytes()), f.optional().Value, f.value()
	f.skip(1) // timeout
	t.Dynamic = f.flag()
	f.skip(1) // the properties of a dynamic node
	if t.Type == SourceType {
		t.DistributionMode, t.Filter, t.DefaultOutcome, t.Outcomes = f.value(), f.ofKind(KindMap), f.value(), f.value()
	}
	t.Capabilities = f.value()
	return f.err("a source or target")
}

// Value encodes it.
func (t *Terminus) Value() Value {
	b := NewList(nil, t.Type)
	b.Value(stringOrNull(t.Address)).Uint(t.Durable).Value(t.ExpiryPolicy).Null().Bool(t.Dynamic).Null()
	if t.Type == SourceType {
		b.Value(t.DistributionMode).Value(t.Filter).Value(t.DefaultOutcome).Value(t.Outcomes)
	}
	return b.Value(t.Capabilities).Done()
}

// Flow tells the state of a session, and with a Handle that of a link too.
type Flow struct {
	NextIncomingID                                 Optional
	IncomingWindow, NextOutgoingID, OutgoingWindow uint32
	Handle, DeliveryCount, LinkCredit, Available   Optional
	Drain, Echo                                    bool
	Properties                                     Value
}

// Parse decodes it.
func (p *Flow) Parse(list Value) *Error {
	f := fieldsOf(list)
	p.NextIncomingID = f.optional()
	p.IncomingWindow, p.NextOutgoingID, p.OutgoingWindow = f.mandatory(), f.mandatory(), f.mandatory()
	p.Handle, p.DeliveryCount, p.LinkCredit, p.Available = f.optional(), f.optional(), f.optional(), f.optional()
	p.Drain, p.Echo, p.Properties = f.flag(), f.flag(), f.ofKind(KindMap)
	return f.err("flow")
}

// AppendFrame leaves out the Properties.
func (p *Flow) AppendFrame(dst []byte, channel uint16) []byte {
	b := NewFrame(dst, channel, FlowType)
	b.Optional(p.NextIncomingID).Uint(p.IncomingWindow).Uint(p.NextOutgoingID).Uint(p.OutgoingWindow)
	b.Optional(p.Handle).Optional(p.DeliveryCount).Optional(p.LinkCredit).Optional(p.Available)
	return b.Bool(p.Drain).Bool(p.Echo).EndFrame(0)
}

// MaxTransferOverhead bounds a transfer frame without its payload, if it has a tag of up to 8 bytes and no State.
const MaxTransferOverhead = 48

// Transfer carries a message, or a part of one.
type Transfer struct {
	Handle        uint32
	DeliveryID    Optional
	Tag           []byte
	Format        uint32
	Settled, More bool
	State         Value
	Resume        bool
	Aborted       bool
}

// Parse decodes it.
func (t *Transfer) Parse(list Value) *Error {
	f := fieldsOf(list)
	t.Handle, t.DeliveryID, t.Tag, t.Format = f.mandatory(), f.optional(), f.bytes(), f.optional().Value
	t.Settled, t.More = f.flag(), f.flag()
	f.skip(1) // the receiver's settle mode, which may only lower the link's
	t.State, t.Resume, t.Aborted = f.value(), f.flag(), f.flag()
	return f.err("transfer")
}

// AppendFrame encodes it up to a payload, which the caller appends.
func (t *Transfer) AppendFrame(dst []byte, channel uint16, payloadBytes int) []byte {
	b := NewFrame(dst, channel, TransferType)
	b.Uint(t.Handle).Optional(t.DeliveryID).Binary(t.Tag).Uint(t.Format).Bool(t.Settled).Bool(t.More)
	if t.Aborted || !t.State.IsNull() {
		b.Null().Value(t.State).Bool(t.Resume).Bool(t.Aborted)
	}
	return b.EndFrame(payloadBytes)
}

// Disposition tells the state of the deliveries First to Last.
type Disposition struct {
	Role        Role
	First, Last uint32
	Settled     bool
	State       Value
}

// The outcomes that have no fields.
var (
	Accepted = Describe(AcceptedType, Value{code: codeList0})
	Released = Describe(ReleasedType, Value{code: codeList0})
)

// Rejected is the outcome for an error.
func Rejected(cause *Error) Value {
	b := NewList(nil, RejectedType)
	return b.Value(cause.Value()).Done()
}

// InTransaction wraps an outcome that takes effect only with a transaction's commit.
func InTransaction(id []byte, outcome Value) Value {
	b := NewList(nil, TransactionalStateType)
	return b.Binary(id).Value(outcome).Done()
}

// Parse fills in the defaults too.
func (d *Disposition) Parse(list Value) *Error {
	f := fieldsOf(list)
	d.Role, d.First = f.role(), f.mandatory()
	d.Last, d.Settled, d.State = f.optional().Or(d.First), f.flag(), f.ofKind(KindDescribed)
	return f.err("disposition")
}

// AppendFrame encodes it.
func (d *Disposition) AppendFrame(dst []byte, channel uint16) []byte {
	b := NewFrame(dst, channel, DispositionType)
	return b.Bool(bool(d.Role)).Uint(d.First).Uint(d.Last).Bool(d.Settled).Value(d.State).EndFrame(0)
}

// Detach ends a link.
type Detach struct {
	Handle uint32
	Closed bool
	Cause  *Error
}

// Parse decodes it.
func (d *Detach) Parse(list Value) *Error {
	f := fieldsOf(list)
	d.Handle, d.Closed, d.Cause = f.mandatory(), f.flag(), ParseError(f.value())
	return f.err("detach")
}

// AppendFrame encodes it.
func (d *Detach) AppendFrame(dst []byte, channel uint16) []byte {
	b := NewFrame(dst, channel, DetachType)
	return b.Uint(d.Handle).Bool(d.Closed).Value(d.Cause.Value()).EndFrame(0)
}

// AppendEnd encodes the end of a session, whose cause may be nil.
func AppendEnd(dst []byte, channel uint16, cause *Error) []byte {
	b := NewFrame(dst, channel, EndType)
	return b.Value(cause.Value()).EndFrame(0)
}

// AppendClose encodes the end of a connection, whose cause may be nil.
func AppendClose(dst []byte, cause *Error) []byte {
	b := NewFrame(dst, 0, CloseType)
	return b.Value(cause.Value()).EndFrame(0)
}
