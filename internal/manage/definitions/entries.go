// Package definitions has the JSON form of everything that can be declared,
// the rules that it must meet, and the export and import of whole documents in
// RabbitMQ's format.
package definitions

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
)

// User is a login. Password is only ever read.
type User struct {
	Name             string         `json:"name"`
	Password         *string        `json:"password,omitempty"`
	PasswordHash     *string        `json:"password_hash"`
	HashingAlgorithm string         `json:"hashing_algorithm"`
	Tags             jsontable.Tags `json:"tags"`
	Limits           Limits         `json:"limits"`
}

// Limits are the quotas of a user or vhost.
type Limits map[command.Quota]int64

// MarshalJSON writes an object, never null.
func (l Limits) MarshalJSON() ([]byte, error) {
	if l == nil {
		return []byte("{}"), nil
	}
	return json.Marshal(map[command.Quota]int64(l))
}

// UnmarshalJSON takes a list of pairs too, as rabbitmqctl writes them.
func (l *Limits) UnmarshalJSON(data []byte) error {
	var values map[command.Quota]jsontable.Int
	if json.Unmarshal(jsontable.PairsAsObject(data), &values) != nil {
		return fmt.Errorf("limits must be an object of whole numbers, not %.40s", data)
	}
	*l = Limits{}
	for quota, value := range values {
		(*l)[quota] = int64(value)
	}
	return nil
}

// VHostSettings are a vhost's settings. Those left out stay as they are.
type VHostSettings struct {
	Description      *string         `json:"description"`
	Tags             jsontable.Tags  `json:"tags"`
	DefaultQueueType string          `json:"default_queue_type"`
	Protected        *jsontable.Bool `json:"protected_from_deletion,omitempty"`
}

// VHost is a virtual host. RabbitMQ's versions differ in where they put its settings.
type VHost struct {
	Name string `json:"name"`
	VHostSettings
	Metadata VHostSettings `json:"metadata"`
	Limits   Limits        `json:"limits,omitempty"`
}

// Permission is a user's access to a vhost.
type Permission struct {
	User      string  `json:"user"`
	VHost     string  `json:"vhost"`
	Configure *string `json:"configure"`
	Write     *string `json:"write"`
	Read      *string `json:"read"`
}

// TopicPermission is a user's access to the routing keys of a topic exchange.
type TopicPermission struct {
	User     string  `json:"user"`
	VHost    string  `json:"vhost"`
	Exchange *string `json:"exchange"`
	Write    *string `json:"write"`
	Read     *string `json:"read"`
}

// Policy is a policy or an operator policy.
type Policy struct {
	VHost      string          `json:"vhost,omitempty"`
	Name       string          `json:"name,omitempty"`
	Pattern    *string         `json:"pattern"`
	ApplyTo    string          `json:"apply-to"`
	Priority   jsontable.Int   `json:"priority"`
	Definition jsontable.Table `json:"definition"`
}

// Parameter is a runtime parameter. A global one has no vhost and no component.
type Parameter struct {
	VHost     string          `json:"vhost,omitempty"`
	Component string          `json:"component,omitempty"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
	Maker     string          `json:"maker,omitempty"` // whose permissions a link has; RabbitMQ ignores it
}

// Queue is a queue. Its Type counts only in a document, and only if Arguments name none.
type Queue struct {
	Name       string          `json:"name"`
	VHost      string          `json:"vhost,omitempty"`
	Type       string          `json:"type,omitempty"`
	Durable    jsontable.Bool  `json:"durable"`
	AutoDelete jsontable.Bool  `json:"auto_delete"`
	Arguments  jsontable.Table `json:"arguments"`

	// FormerArguments count only in a document. RabbitMQ ignores them.
	FormerArguments []jsontable.Table `json:"former_arguments,omitempty"`
}

// Exchange is an exchange.
type Exchange struct {
	Name       string          `json:"name"`
	VHost      string          `json:"vhost,omitempty"`
	Type       string          `json:"type"`
	Durable    jsontable.Bool  `json:"durable"`
	AutoDelete jsontable.Bool  `json:"auto_delete"`
	Internal   jsontable.Bool  `json:"internal"`
	Arguments  jsontable.Table `json:"arguments"`
}

// Binding is a binding.
type Binding struct {
	Source          string          `json:"source"`
	VHost           string          `json:"vhost,omitempty"`
	Destination     string          `json:"destination"`
	DestinationType string          `json:"destination_type"`
	RoutingKey      string          `json:"routing_key"`
	Arguments       jsontable.Table `json:"arguments"`
}

// DestinationType is the word for what a binding leads to.
func DestinationType(toExchange bool) string {
	if toExchange {
		return "exchange"
	}
	return "queue"
}

// UserOf gives a user's entry.
func UserOf(u command.UserInfo) User {
	hash := base64.StdEncoding.EncodeToString(u.PasswordHash)
	return User{Name: u.Name, PasswordHash: &hash, HashingAlgorithm: algorithmOr(u.HashingAlgorithm), Tags: u.Tags, Limits: u.Quotas}
}

// VHostOf gives a vhost's entry.
func VHostOf(v command.VHost) VHost {
	settings := VHostSettings{Description: &v.Description, Tags: v.Tags, DefaultQueueType: queueTypeOr(v.DefaultQueueType)}
	if v.Protected {
		settings.Protected = new(jsontable.Bool(true))
	}
	return VHost{Name: v.Name, VHostSettings: settings, Metadata: settings}
}

// PermissionOf gives a permission's entry.
func PermissionOf(p command.Permission) Permission {
	return Permission{User: p.User, VHost: p.VHost, Configure: &p.Configure, Write: &p.Write, Read: &p.Read}
}

// TopicPermissionOf gives a topic permission's entry.
func TopicPermissionOf(p command.TopicPermission) TopicPermission {
	return TopicPermission{User: p.User, VHost: p.VHost, Exchange: &p.Exchange, Write: &p.Write, Read: &p.Read}
}

func policyOf(p command.Policy) Policy {
	return Policy{Pattern: &p.Pattern, ApplyTo: p.ApplyTo, Priority: jsontable.Int(p.Priority), Definition: jsontable.Table(p.Definition)}
}
