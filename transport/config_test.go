package transport

import "testing"

func TestConnectionsWithinFillsItsSockets(t *testing.T) {
	sockets := func(connections int) int {
		return connections + Config{MaxConnections: connections}.DefaultBounds().SpareSockets
	}
	for room := minSpareSockets + 1; room < 4*maxSpareSockets; room++ {
		if connections := ConnectionsWithin(room); sockets(connections) > room || sockets(connections+1) <= room {
			t.Fatalf("%d connections for %d sockets", connections, room)
		}
	}
}
