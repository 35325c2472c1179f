package amqp

// RabbitMQVersion is the release whose formats and behaviour Warren follows.
// Clients and tools choose features by it, and some refuse a low one.
const RabbitMQVersion = "4.2.0"
