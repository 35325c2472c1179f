package lab

import "context"

func (c *Cluster) AllVote(ctx context.Context) error      { return nil }
func (c *Cluster) RecordHashes(ctx context.Context) error { return nil }
