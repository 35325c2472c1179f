package mqtt

import (
	"errors"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/session"
)

const maxReasonBytes = 512

// refuse makes a fault of the client's one that it is told.
func refuse(wrong *mqtt.Error) error {
	code := amqp.FrameError
	switch wrong.Reason {
	case mqtt.MalformedPacket, mqtt.ProtocolError:
	case mqtt.QuotaExceeded, mqtt.PacketTooLarge, mqtt.ReceiveMaximumExceeded:
		code = amqp.ResourceError
	default:
		code = amqp.NotAllowed
	}
	return &refusal{wrong.Reason, amqp.ConnectionError(code, "%s", wrong.Text)}
}

// reasonFor puts any refusal in MQTT's terms.
func (c *codec) reasonFor(err error, cause *amqp.Error) mqtt.Reason {
	if own, ok := errors.AsType[*refusal](err); ok {
		return own.reason
	}
	failure, byMachine := errors.AsType[*session.Failure](err)
	switch code := cause.Code; {
	case code == amqp.ResourceLocked && byMachine && failure.Op == command.OpMQTTConnect:
		return mqtt.SessionTakenOver
	case code == amqp.AccessRefused && byMachine && failure.Op == 0 && c.accepted:
		return mqtt.MaximumConnectTime // its credentials have expired
	case strings.Contains(cause.Text, "limit (") || code == amqp.ResourceError:
		return mqtt.QuotaExceeded
	case code == amqp.AccessRefused, code == amqp.NotAllowed:
		return mqtt.NotAuthorized
	case !c.accepted:
		return mqtt.ServerUnavailable
	case code == amqp.ConnectionForced && byMachine:
		return mqtt.AdministrativeAction
	case code == amqp.ConnectionForced:
		return mqtt.ServerShuttingDown
	default:
		return mqtt.ImplementationError
	}
}

// Goodbye implements transport.Codec. Before version 5, only a CONNACK can give a reason.
func (c *codec) Goodbye(refusal error, _ bool) []byte {
	cause, refused := errors.AsType[*amqp.Error](refusal)
	if !refused {
		return nil
	}
	reason := c.reasonFor(refusal, cause)
	if c.version < mqtt.V5 {
		code, exists := reason.ReturnCode()
		if c.accepted || !exists {
			return nil
		}
		return mqtt.Connack{Reason: code}.Append(nil, mqtt.V311)
	}
	text := strings.ToValidUTF8(strings.ReplaceAll(cause.Text[:min(len(cause.Text), maxReasonBytes)], "\x00", ""), "")
	packet := c.lastPacket(reason, mqtt.Properties{}.AppendData(mqtt.ReasonString, []byte(text)))
	if uint32(len(packet)) > c.clientMaxPacket {
		return c.lastPacket(reason, nil)
	}
	return packet
}

func (c *codec) lastPacket(reason mqtt.Reason, list mqtt.Properties) []byte {
	if c.accepted {
		return mqtt.Disconnect{Reason: reason, Properties: list}.Append(nil, c.version)
	}
	return mqtt.Connack{Reason: reason, Properties: list}.Append(nil, c.version)
}

// AwaitGoodbye implements transport.Codec. In MQTT it is the server that hangs up.
func (c *codec) AwaitGoodbye() (answer []byte, err error) {
	c.conn.HangUp()
	return nil, nil
}

// HangsUpFirst implements transport.FirstToHangUp.
func (c *codec) HangsUpFirst() {}
