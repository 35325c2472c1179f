package federation

import (
	"encoding/binary"
	"net"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
)

const (
	methodFrame    = 1
	exchangeBind   = 40<<16 | 30 // class and method
	exchangeUnbind = 40<<16 | 40
	emptyTailBytes = 4 + 1 // an empty table, and the frame's end
)

// splicer sits between amqp091 and a socket, and puts the arguments into
// exchange.bind and exchange.unbind as they are. The client would write a
// table's fields in random order, and RabbitMQ takes another order in a nested
// table for another binding, which no unbind would then remove.
type splicer struct {
	net.Conn
	arguments amqp.Table // for the next such method, which is to be sent with none
}

// Write relies on the client flushing each method, and on these fitting its buffer.
func (s *splicer) Write(frame []byte) (int, error) {
	if len(frame) < frameHeadBytes+4+emptyTailBytes || frame[0] != methodFrame {
		return s.Conn.Write(frame)
	}
	if method := binary.BigEndian.Uint32(frame[frameHeadBytes:]); method != exchangeBind && method != exchangeUnbind {
		return s.Conn.Write(frame)
	}
	size := binary.BigEndian.AppendUint32(nil, uint32(len(s.arguments)))
	spliced := slices.Concat(frame[:len(frame)-emptyTailBytes], size, s.arguments, frame[len(frame)-1:])
	binary.BigEndian.PutUint32(spliced[3:], uint32(len(spliced)-frameHeadBytes-1))
	if _, err := s.Conn.Write(spliced); err != nil {
		return 0, err
	}
	return len(frame), nil
}
