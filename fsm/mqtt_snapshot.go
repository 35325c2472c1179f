package fsm

import (
	"slices"

	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/wire"
)

// mqttImage follows a vhost's exchanges in a snapshot, if the vhost HasMQTT.
type mqttImage struct {
	record   mqttRecord
	sessions imageTree[string, mqttSessionRecord]
	retained *btree.BTreeG[*retained]
}

func (state *mqttState) image() *mqttImage {
	if state == nil {
		return nil
	}
	return &mqttImage{state.mqttRecord, state.images.freeze(), state.retained.Clone()}
}

func (s *mqttSession) image() *mqttSessionRecord {
	r := s.mqttSessionRecord
	r.Shares, r.Replays = slices.Clone(r.Shares), slices.Clone(r.Replays)
	r.InFlight, r.Received = slices.Clone(r.InFlight), slices.Clone(r.Received)
	return &r
}

func (s *mqttSession) touch() { s.vhost.machine.outdate(s, &s.imageStatus) }

func (s *mqttSession) keepImage() { s.vhost.mqtt.images.put(s.ClientID, s.image()) }

func (s *mqttSession) dropImage() { s.vhost.mqtt.images.remove(s.ClientID) }

func (image *mqttImage) encode(w wire.StreamWriter) {
	if image == nil {
		return
	}
	w.Record(&image.record)
	w.Uint(uint64(image.sessions.len()))
	for s := range image.sessions.all() {
		w.Record(s)
	}
	w.Uint(uint64(image.retained.Len()))
	image.retained.Ascend(func(r *retained) bool {
		w.Record(r)
		return true
	})
}

func (image *mqttImage) eachMessage(visit func(*command.Message)) {
	if image == nil {
		return
	}
	for s := range image.sessions.all() {
		if s.Will != nil {
			visit(&s.Will.Message)
		}
		for j := range s.InFlight {
			if f := &s.InFlight[j]; !f.Released {
				visit(&f.Item.Message)
			}
		}
	}
	image.retained.Ascend(func(r *retained) bool {
		visit(&r.Message)
		return true
	})
}

func (r *restorer) mqtt(v *vhost) {
	if !v.HasMQTT || !r.require(v.exchanges.get(mqtt.Exchange) != nil, "MQTT's exchange") {
		return
	}
	var record mqttRecord
	r.in.Record(&record)
	v.addMQTT(record)
	r.restoreTimer(v.mqtt.ID, &v.mqtt.Due, v.mqtt)
	r.in.Each(func() {
		var record mqttSessionRecord
		r.in.Record(&record)
		s := v.mqtt.addSession(record)
		r.restoreTimer(s.ID, &s.Due, s)
	})
	r.in.Each(func() {
		var message retained
		r.in.Record(&message)
		r.addRetained(v.mqtt, &message)
	})
}

// linkMQTT gives sessions their channels, and queues their counts of what is in flight.
func (r *restorer) linkMQTT(v *vhost) {
	if v.mqtt == nil {
		return
	}
	for s := range v.mqtt.sessions.all() {
		for i := range s.InFlight {
			f := &s.InFlight[i]
			if f.Released {
				continue
			}
			s.queueOf(f).countInFlight(&f.Item, 1)
			if f.Tag == 0 {
				s.unsent++
			}
		}
		if s.Connection == (command.ConnectionRef{}) {
			continue
		}
		if conn := r.lingeringConnection(s.Connection); r.require(conn != nil && conn.channels[s.Channel] != nil, "an MQTT session's channel") {
			s.attach(conn.channels[s.Channel])
		}
	}
}
