package definitions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/warren-broker/warren/internal/command"
)

// Global parameters with a meaning of their own.
const (
	ClusterName = "cluster_name"
	clusterTags = "cluster_tags"
	clusterID   = "internal_cluster_id"

	// SessionKey signs the sessions of the web UI. It is never listed or exported.
	SessionKey = "internal_session_key"
)

// Internal tells the global parameters that only the cluster may set.
func Internal(name string) bool { return name == clusterID || name == SessionKey }

// components has the check of each kind of parameter that a vhost can hold.
var components = map[string]func(json.RawMessage) error{
	"federation-upstream":     checkUpstream,
	"federation-upstream-set": checkUpstreamSet,
	"shovel":                  checkShovel,
	"migration":               checkMigration,
}

// Parameter checks a parameter of a vhost.
func (Rules) Parameter(e Parameter) (command.PutParameter, error) {
	check, known := components[e.Component]
	if !known {
		return command.PutParameter{}, fmt.Errorf("unknown component %q", e.Component)
	}
	put, err := e.put()
	if err != nil {
		return put, err
	}
	put.Maker = e.Maker
	return put, check(e.Value)
}

// GlobalParameter checks a parameter of the cluster.
func (Rules) GlobalParameter(e Parameter) (command.PutParameter, error) {
	put, err := Parameter{Name: e.Name, Value: e.Value}.put()
	switch {
	case err != nil:
	case Internal(e.Name):
		err = fmt.Errorf("%s is set by the cluster", e.Name)
	case e.Name == ClusterName:
		var name string
		if json.Unmarshal(e.Value, &name) != nil {
			return put, errors.New("the cluster name must be a string")
		}
		err = checkName("the cluster name", name)
	}
	return put, err
}

// put stores the value without its layout, so that a file's indentation makes no difference.
func (e Parameter) put() (command.PutParameter, error) {
	var value bytes.Buffer
	if json.Compact(&value, e.Value) != nil {
		return command.PutParameter{}, errors.New("value is missing")
	}
	return command.PutParameter{VHost: e.VHost, Component: e.Component, Name: e.Name, Value: value.Bytes()}, checkName("the name", e.Name)
}

// GlobalParameters lists the global parameters that users see, with the two that RabbitMQ always has.
func GlobalParameters(v command.View) []Parameter {
	id, _ := json.Marshal(v.Cluster().ID) // a string always encodes
	list := []Parameter{{Name: clusterID, Value: id}, {Name: clusterTags, Value: json.RawMessage("[]")}}
	for _, p := range v.GlobalParameters() {
		if p.Name == clusterTags {
			list[1].Value = p.Value
		} else if !Internal(p.Name) {
			list = append(list, Parameter{Name: p.Name, Value: p.Value})
		}
	}
	slices.SortFunc(list, func(a, b Parameter) int { return cmp.Compare(a.Name, b.Name) })
	return list
}
