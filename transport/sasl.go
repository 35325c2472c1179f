package transport

import (
	"context"
	"crypto/x509"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
)

// authenticate checks the response to the mechanism that the client chose, and sets the user.
func (r *reader) authenticate(ctx context.Context, response string, certificate *x509.Certificate) (err error) {
	auth, from := r.server.config.Auth, addressOf(r.socket.RemoteAddr()).Addr()
	var password string
	var wellFormed bool
	switch mechanism := r.peer.Mechanism; {
	case mechanism == "PLAIN":
		r.peer.User, password, wellFormed = parsePlain(response)
	case mechanism == "AMQPLAIN":
		r.peer.User, password, wellFormed = parseAMQPlain(response)
	case mechanism == "EXTERNAL" && certificate != nil:
		r.peer.User, err = auth.Certificate(ctx, certificate, from)
		return err
	case mechanism == "EXTERNAL":
		return amqp.ConnectionError(amqp.AccessRefused, "EXTERNAL needs TLS with a verified client certificate")
	default:
		return amqp.ConnectionError(amqp.CommandInvalid, "unknown authentication mechanism '%s'", mechanism)
	}
	if !wellFormed {
		return amqp.ConnectionError(amqp.AccessRefused, "the %s response holds no user name and password", r.peer.Mechanism)
	}
	return auth.Password(ctx, r.peer.User, password, from)
}

// parsePlain ignores the identity to act as: the one that logs in counts.
func parsePlain(response string) (user, password string, ok bool) {
	fields := strings.SplitN(response, "\x00", 3)
	if len(fields) != 3 {
		return "", "", false
	}
	return fields[1], fields[2], true
}

func parseAMQPlain(response string) (user, password string, ok bool) {
	login, _ := amqp.Table(response).Get("LOGIN")
	secret, _ := amqp.Table(response).Get("PASSWORD")
	user, hasUser := login.Text()
	password, hasPassword := secret.Text()
	return user, password, hasUser && hasPassword
}
