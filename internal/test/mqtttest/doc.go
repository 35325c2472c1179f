// Package mqtttest holds the tests that speak MQTT to real warren processes,
// packet by packet: the statements of the OASIS standards, Warren's limits and
// permissions, and the loss of a node.
//
// It may import internal/mqtt and internal/test/testcluster.
package mqtttest
