package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

const (
	willTopic    = "wills"
	willIDPrefix = "will-"

	willPause    = time.Second
	maxWillTurns = 4
	goodbyeOneIn = 3
)

// wills has clients that leave one with QoS 2. In the history a will is a publish: it is confirmed by the
// CONNACK, must wait for as long as its client is served, and fails if the client's DISCONNECT commits.
func wills(e Env) (Plan, error) {
	reader := e.newSubscriber(willTopic, 2)
	leave := e.every(reconnectPause, func(ctx context.Context) error {
		node := e.Cluster.Any()
		s, err := e.dial(node, lab.MQTT)
		if err != nil {
			return err
		}
		defer s.hangUp()
		return leaveWill(ctx, s, node, reader.queue())
	})
	return Plan{
		Setup:    reader.setUp,
		Clients:  []func(context.Context){leave, leave, leave, e.clientOf(lab.MQTT, reader.run)},
		Finish:   inTurn(e.expectNoWills, reader.drain),
		Checkers: check.Messages(check.Early),
		Counted:  history.Publish, MinPerSecond: 0.05,
	}, nil
}

func leaveWill(ctx context.Context, s *socket, node *lab.Node, queue string) error {
	j := s.newJournal()
	op, message := j.compose(queue)
	for len(payloadOf(message)) > math.MaxUint16 {
		op, message = j.compose(queue)
	}
	c, err := connectMQTT(s, mqtt.Connect{
		ClientID: fmt.Sprint(willIDPrefix, j.id), CleanStart: true,
		Will: &mqtt.Publish{Topic: []byte(willTopic), QoS: 2}, WillPayload: payloadOf(message),
	})
	if err != nil {
		return j.finish(err, op)
	}
	op.End = s.now()
	for turns := rand.N(maxWillTurns + 1); err == nil && turns > 0 && s.pause(ctx, willPause); turns-- {
		asked := s.now()
		err = c.sync(unwantedPacket)
		if err == nil {
			op.Wait = asked - op.Start
		}
	}
	if err != nil || rand.N(goodbyeOneIn) > 0 {
		return j.finish(nil, op)
	}
	return j.finish(c.withdrawWill(node), op)
}

// withdrawWill returns errRefused if the DISCONNECT is committed. The broker answers one by hanging up, as a node
// that dies would. So a second client on the same node bears witness that it has served throughout.
func (c *mqttClient) withdrawWill(node *lab.Node) error {
	s, err := c.dial(node, lab.MQTT)
	if err != nil {
		return err
	}
	defer s.hangUp()
	witness, err := connectMQTT(s, mqtt.Connect{CleanStart: true})
	if err != nil {
		return err
	}
	if err := errors.Join(c.sync(unwantedPacket), c.packets.Send(mqtt.Disconnect{}.Append(nil, c.packets.Version))); err != nil {
		return err
	}
	if err := c.packets.Next(new(mqttclient.Packet)); !errors.Is(err, io.EOF) {
		return errors.Join(errUnconfirmed, err)
	}
	if err := witness.sync(unwantedPacket); err != nil {
		return err
	}
	return fmt.Errorf("%w: the client disconnected in good order", errRefused)
}

// expectNoWills fails while a session with one is left. Each ends as its will is published.
func (e Env) expectNoWills(ctx context.Context) error {
	var sessions []struct {
		ClientID string `json:"client_id"`
	}
	err := e.Cluster.Any().API(ctx, http.MethodGet, "/api/mqtt/sessions", nil, &sessions)
	for _, s := range sessions {
		if strings.HasPrefix(s.ClientID, willIDPrefix) {
			return fmt.Errorf("the session %s outlasts its client", s.ClientID)
		}
	}
	return err
}
