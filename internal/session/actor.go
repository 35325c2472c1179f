package session

import (
	"context"

	"github.com/warren-broker/warren/internal/command"
)

type actorKey struct{}

// WithActor makes the audit trail put what a Client does under ctx down to an
// actor. It grants nothing.
func WithActor(ctx context.Context, actor command.Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// attributed leaves a command as it is until the cluster has an audit trail.
func (s *Session) attributed(ctx context.Context, c command.Command) command.Command {
	actor, known := ctx.Value(actorKey{}).(command.Actor)
	if !known || command.CheckInForce(command.Attributed{}, s.log.MachineVersion()) != nil {
		return c
	}
	return command.Attribute(c, actor)
}
