package mqtt

import "fmt"

// Reason is a reason code of MQTT 5. Those from 0x80 on are failures.
type Reason uint8

// The reason codes that Warren sends or acts on.
const (
	Success                 Reason = 0x00
	DisconnectWithWill      Reason = 0x04
	NoMatchingSubscribers   Reason = 0x10
	NoSubscriptionExisted   Reason = 0x11
	UnspecifiedError        Reason = 0x80
	MalformedPacket         Reason = 0x81
	ProtocolError           Reason = 0x82
	ImplementationError     Reason = 0x83
	UnsupportedVersion      Reason = 0x84
	ClientIDNotValid        Reason = 0x85
	BadUserOrPassword       Reason = 0x86
	NotAuthorized           Reason = 0x87
	ServerUnavailable       Reason = 0x88
	ServerShuttingDown      Reason = 0x8B
	BadAuthenticationMethod Reason = 0x8C
	SessionTakenOver        Reason = 0x8E
	TopicFilterInvalid      Reason = 0x8F
	TopicNameInvalid        Reason = 0x90
	PacketIDNotFound        Reason = 0x92
	ReceiveMaximumExceeded  Reason = 0x93
	TopicAliasInvalid       Reason = 0x94
	PacketTooLarge          Reason = 0x95
	QuotaExceeded           Reason = 0x97
	AdministrativeAction    Reason = 0x98
	MaximumConnectTime      Reason = 0xA0
)

// Failed tells whether the code reports a failure.
func (r Reason) Failed() bool { return r >= UnspecifiedError }

// ReturnCode is the nearest code for a CONNACK before version 5. Without one,
// the server closes the connection unanswered.
func (r Reason) ReturnCode() (code Reason, exists bool) {
	switch r {
	case Success:
		return 0, true
	case UnsupportedVersion:
		return 1, true
	case ClientIDNotValid:
		return 2, true
	case ServerUnavailable, QuotaExceeded, ImplementationError:
		return 3, true
	case BadUserOrPassword:
		return 4, true
	case NotAuthorized:
		return 5, true
	default:
		return 0, false
	}
}

// Error is a reason to end a connection.
type Error struct {
	Reason Reason
	Text   string
}

func (e *Error) Error() string { return e.Text }

// Errorf makes an Error.
func Errorf(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Text: fmt.Sprintf(format, args...)}
}
