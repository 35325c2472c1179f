package session

import (
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

var mayRead = command.Principal{Grants: []command.Grant{{Access: command.Read, Name: "^q$"}}}

func TestRenewalReplacesTheGrantsOfTheSameUser(t *testing.T) {
	broker, _ := newBroker(t)
	p := openProtocolAs(t, broker, usualLimits, AsGrantee("guest", mayRead))
	must(t, p.channel.Request(command.Get{Queue: "q"}, false))
	p.expect(Answered)
	for _, other := range []Principal{AsGrantee("other", mayRead), guest, AsBroker()} {
		equal(t, "code for another principal", codeOf(p.Renew(other)), amqp.NotAllowed)
	}
	must(t, p.Renew(AsGrantee("guest", command.Principal{})))
	equal(t, "answered", p.expect(Answered).Reply.Op, command.OpRenewPrincipal)
	must(t, p.channel.Request(command.Get{Queue: "q"}, false))
	equal(t, "code without a grant", codeOf(p.expect(Failed).Channel.State().Err), amqp.AccessRefused)
}

func TestGranteeNeedsAName(t *testing.T) {
	broker, _ := newBroker(t)
	_, err := Connect(t.Context(), broker, "/", AsGrantee("", mayRead))
	equal(t, "code", codeOf(err), amqp.AccessRefused)
}

func TestWhatIsNotInForceNeverReachesTheLog(t *testing.T) {
	broker, client := newBroker(t)
	p := openProtocol(t, broker, usualLimits)
	broker.InForce.Store(1)
	broker.Pause()
	_, err := Connect(t.Context(), broker, "/", AsGrantee("token", mayRead))
	equal(t, "code for an open", codeOf(err), amqp.PreconditionFailed)
	_, err = client.Do(t.Context(), command.RenewPrincipal{})
	equal(t, "code for a client's command", codeOf(err), amqp.PreconditionFailed)
	equal(t, "code for a channel's", codeOf(p.channel.Request(command.RenewPrincipal{}, true)), amqp.PreconditionFailed)
	must(t, p.Flush())
	equal(t, "proposed", broker.Proposed(command.OpOpenConnection) || broker.Proposed(command.OpRenewPrincipal), false)
}
