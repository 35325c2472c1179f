package fsm

import (
	"encoding/json"
	"strconv"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// maxParameters bounds the global parameters, and those of each vhost.
const maxParameters = 10_000

type parameters = catalog[command.Parameter]

// pairKey joins two names so that no other two give the same key.
func pairKey(first, second string) string { return strconv.Quote(first) + second }

func (m *Machine) parametersOf(vhostName string) (*parameters, *amqp.Error) {
	if vhostName == "" {
		return &m.parameters, nil
	}
	v, err := m.findVHost(vhostName)
	if err != nil {
		return nil, err
	}
	return &v.parameters, nil
}

func (m *Machine) putParameter(p command.Parameter) (existed bool, err *amqp.Error) {
	all, err := m.parametersOf(p.VHost)
	if err != nil {
		return false, err
	}
	if err := checkName("parameter", p.Name); err != nil {
		return false, err
	}
	key := pairKey(p.Component, p.Name)
	if all.get(key).Name == "" && all.len() >= maxParameters {
		return false, tooMany("parameters", maxParameters)
	}
	return all.put(key, p), nil
}

func (m *Machine) deleteParameter(c command.DeleteParameter) (existed bool, err *amqp.Error) {
	all, err := m.parametersOf(c.VHost)
	if err != nil {
		return false, err
	}
	return all.remove(pairKey(c.Component, c.Name)), nil
}

func (m *Machine) clusterName() string {
	var name string
	if json.Unmarshal(m.parameters.get(pairKey("", "cluster_name")).Value, &name) != nil || name == "" {
		return m.state.ClusterName
	}
	return name
}

func listParameters(all *parameters) []command.Parameter {
	return listOf(all, func(p command.Parameter) command.Parameter { return p })
}
