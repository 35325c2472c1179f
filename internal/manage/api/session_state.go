package api

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"slices"

	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/definitions"
)

// maxLogoutsPerUser bounds the logouts that are remembered one by one. Past it, the
// oldest stands for all the user's sessions that began before it, and so ends those too.
const maxLogoutsPerUser = 16

// processSessionKey signs sessions while the cluster has no key yet, and no majority to store one.
var processSessionKey = []byte(rand.Text() + rand.Text())

// sessionState is what the cluster replicates about sessions, so that every node honours them alike.
//
// It is kept in global parameters that are all named definitions.SessionKey, which no build lists or
// exports: a file of password hashes is not enough to make a session. The key has no component. Each
// logout has one of its own, so that two at once cannot overwrite each other.
type sessionState struct {
	key     []byte
	logouts [][]byte // decoded later, outside the machine's lock
}

// logout is a session that ended before its expiry.
type logout struct {
	sessionClaim
	AndEarlier bool `json:"and_earlier,omitempty"`
}

func (l logout) component() string { return "logout " + l.ID }

func (l logout) ends(c sessionClaim) bool {
	return l.ID == c.ID || l.AndEarlier && l.sameUser(c) && c.ExpiryUnixMillis <= l.ExpiryUnixMillis
}

func storedSessionState(v command.View) (s sessionState) {
	for _, p := range v.GlobalParameters() {
		switch {
		case p.Name != definitions.SessionKey:
		case p.Component == "":
			s.key = p.Value
		default:
			s.logouts = append(s.logouts, p.Value)
		}
	}
	return s
}

func (s sessionState) signingKey() []byte {
	if s.key == nil {
		return processSessionKey
	}
	return s.key
}

func (s sessionState) decodedLogouts() []logout {
	logouts := make([]logout, len(s.logouts))
	for i, value := range s.logouts {
		_ = json.Unmarshal(value, &logouts[i]) // only putLogout writes these
	}
	return logouts
}

func (s sessionState) loggedOut(c sessionClaim) bool {
	return slices.ContainsFunc(s.decodedLogouts(), func(l logout) bool { return l.ends(c) })
}

func (r *request) ensureSessionKey() error {
	if paged.Read(r.Broker, storedSessionState).key != nil {
		return nil
	}
	key := jsontable.AppendString(nil, rand.Text()+rand.Text())
	_, err := r.administer(command.PutParameter{Name: definitions.SessionKey, Value: key})
	return err
}

func (r *request) recordLogout(claim sessionClaim) error {
	// A node of the released build takes the first parameter of this name for the key.
	if err := r.ensureSessionKey(); err != nil {
		return err
	}
	if err := r.putLogout(logout{sessionClaim: claim}); err != nil {
		return err
	}
	return r.trimLogouts(claim)
}

// trimLogouts forgets the logouts of sessions that have expired, and keeps a user's within maxLogoutsPerUser.
func (r *request) trimLogouts(latest sessionClaim) error {
	var own, needless []logout
	for _, l := range paged.Read(r.Broker, storedSessionState).decodedLogouts() {
		if l.expired() {
			needless = append(needless, l)
		} else if l.sameUser(latest) {
			own = append(own, l)
		}
	}
	if excess := len(own) - maxLogoutsPerUser; excess > 0 {
		slices.SortFunc(own, func(a, b logout) int { return cmp.Compare(a.ExpiryUnixMillis, b.ExpiryUnixMillis) })
		if err := r.putLogout(logout{sessionClaim: own[excess].sessionClaim, AndEarlier: true}); err != nil {
			return err
		}
		needless = append(needless, own[:excess]...)
	}
	for _, l := range needless {
		if _, err := r.administer(command.DeleteParameter{Component: l.component(), Name: definitions.SessionKey}); err != nil {
			return err
		}
	}
	return nil
}

func (r *request) putLogout(l logout) error {
	value, err := json.Marshal(l)
	if err != nil {
		return err
	}
	_, err = r.administer(command.PutParameter{Component: l.component(), Name: definitions.SessionKey, Value: value})
	return err
}
