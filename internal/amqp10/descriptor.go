package amqp10

import (
	"encoding/binary"
	"math"
)

// Descriptor names a described type by its number.
type Descriptor uint64

// The described types of the standard, and of its filter expressions.
const (
	OpenType        Descriptor = 0x10
	BeginType       Descriptor = 0x11
	AttachType      Descriptor = 0x12
	FlowType        Descriptor = 0x13
	TransferType    Descriptor = 0x14
	DispositionType Descriptor = 0x15
	DetachType      Descriptor = 0x16
	EndType         Descriptor = 0x17
	CloseType       Descriptor = 0x18
	ErrorType       Descriptor = 0x1d

	ReceivedType Descriptor = 0x23
	AcceptedType Descriptor = 0x24
	RejectedType Descriptor = 0x25
	ReleasedType Descriptor = 0x26
	ModifiedType Descriptor = 0x27
	SourceType   Descriptor = 0x28
	TargetType   Descriptor = 0x29

	CoordinatorType        Descriptor = 0x30
	DeclareType            Descriptor = 0x31
	DischargeType          Descriptor = 0x32
	DeclaredType           Descriptor = 0x33
	TransactionalStateType Descriptor = 0x34

	SASLMechanismsType Descriptor = 0x40
	SASLInitType       Descriptor = 0x41
	SASLChallengeType  Descriptor = 0x42
	SASLResponseType   Descriptor = 0x43
	SASLOutcomeType    Descriptor = 0x44

	HeaderType                Descriptor = 0x70
	DeliveryAnnotationsType   Descriptor = 0x71
	MessageAnnotationsType    Descriptor = 0x72
	PropertiesType            Descriptor = 0x73
	ApplicationPropertiesType Descriptor = 0x74
	DataType                  Descriptor = 0x75
	SequenceType              Descriptor = 0x76
	ValueType                 Descriptor = 0x77
	FooterType                Descriptor = 0x78

	SQLFilterType                   Descriptor = 0x120
	PropertiesFilterType            Descriptor = 0x173
	ApplicationPropertiesFilterType Descriptor = 0x174
)

// descriptorNames are the symbols that a peer may send in place of the numbers.
var descriptorNames = map[string]Descriptor{
	"amqp:open:list": OpenType, "amqp:begin:list": BeginType, "amqp:attach:list": AttachType,
	"amqp:flow:list": FlowType, "amqp:transfer:list": TransferType, "amqp:disposition:list": DispositionType,
	"amqp:detach:list": DetachType, "amqp:end:list": EndType, "amqp:close:list": CloseType, "amqp:error:list": ErrorType,

	"amqp:received:list": ReceivedType, "amqp:accepted:list": AcceptedType, "amqp:rejected:list": RejectedType,
	"amqp:released:list": ReleasedType, "amqp:modified:list": ModifiedType,
	"amqp:source:list": SourceType, "amqp:target:list": TargetType,

	"amqp:coordinator:list": CoordinatorType, "amqp:declare:list": DeclareType, "amqp:discharge:list": DischargeType,
	"amqp:declared:list": DeclaredType, "amqp:transactional-state:list": TransactionalStateType,

	"amqp:sasl-mechanisms:list": SASLMechanismsType, "amqp:sasl-init:list": SASLInitType,
	"amqp:sasl-challenge:list": SASLChallengeType, "amqp:sasl-response:list": SASLResponseType,
	"amqp:sasl-outcome:list": SASLOutcomeType,

	"amqp:header:list": HeaderType, "amqp:delivery-annotations:map": DeliveryAnnotationsType,
	"amqp:message-annotations:map": MessageAnnotationsType, "amqp:properties:list": PropertiesType,
	"amqp:application-properties:map": ApplicationPropertiesType, "amqp:data:binary": DataType,
	"amqp:amqp-sequence:list": SequenceType, "amqp:amqp-value:*": ValueType, "amqp:footer:map": FooterType,

	"amqp:sql-filter": SQLFilterType, "amqp:properties-filter": PropertiesFilterType,
	"amqp:application-properties-filter": ApplicationPropertiesFilterType,
}

func (d Descriptor) append(dst []byte) []byte {
	if d <= math.MaxUint8 {
		return append(dst, codeDescribed, codeSmallUlong, byte(d))
	}
	return binary.BigEndian.AppendUint64(append(dst, codeDescribed, codeUlong), uint64(d))
}

// Type splits a described value. It gives 0 for any other, and for a symbol that it does not know.
func (v Value) Type() (Descriptor, Value) {
	descriptor, inner := v.Described()
	return descriptorOf(descriptor), inner
}

func descriptorOf(v Value) Descriptor {
	if n, ok := v.Uint(); ok {
		return Descriptor(n)
	}
	name, _ := v.Bytes()
	return descriptorNames[string(name)]
}
