// Package mqtt is the wire format of MQTT 3.1, 3.1.1 and 5, the rules of its
// topics, and the form in which its messages are stored.
//
// It is pure, and may import only internal/amqp.
package mqtt
