package mqtt

import (
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/warren-broker/warren/internal/command"
)

// RabbitMQ's global parameters that map clients to vhosts.
const (
	vhostsBySubject = "mqtt_default_vhosts"
	vhostsByPort    = "mqtt_port_to_vhost_mapping"
)

// mappedVHost is for a client whose user name has none. The subject is that of
// the certificate that it logged in with, if it did.
func (c *codec) mappedVHost(subject string) string {
	var parameters []command.Parameter
	c.conn.Config.Broker.Query(func(view command.View) { parameters = view.GlobalParameters() })
	lookUp := func(name, key string) (vhost string) {
		for _, p := range parameters {
			var vhosts map[string]any
			if p.Name == name && key != "" && json.Unmarshal(p.Value, &vhosts) == nil {
				vhost, _ = vhosts[key].(string)
			}
		}
		return vhost
	}
	return cmp.Or(lookUp(vhostsBySubject, subject), lookUp(vhostsByPort, strconv.Itoa(int(c.conn.Peer.Port))), c.options.VHost)
}
