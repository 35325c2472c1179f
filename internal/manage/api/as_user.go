package api

import (
	"context"

	"github.com/warren-broker/warren/internal/local"
)

// asUser is withSession for the aliveness test.
func (r *request) asUser(use func(context.Context, *local.Client) error) error {
	if _, err := r.permission(); err != nil {
		return err
	}
	ctx, cancel := r.bounded()
	defer cancel()
	client, err := local.Connect(ctx, r.Broker, r.vhost, r.user.Name)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(ctx, client)
}
