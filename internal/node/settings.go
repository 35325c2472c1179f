package node

import (
	"cmp"
	"fmt"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/node/alarm"
	"github.com/warren-broker/warren/internal/node/config"
	"github.com/warren-broker/warren/internal/node/version"
	"github.com/warren-broker/warren/transport"
)

const mib = 1 << 20

// room is what the machine has to offer, as the settings share it out.
type room struct {
	volumeBytes, diskFreeLimitBytes, memoryLimitBytes int64
}

func measureRoom(settings *config.Config) (room, error) {
	volume, err := alarm.VolumeOf(settings.DataDir)
	if err != nil {
		return room{}, err
	}
	memoryBytes := settings.MemorySizeBytes
	if memoryBytes == 0 && settings.MemoryLimit.Bytes == 0 {
		memoryBytes, err = alarm.AvailableMemory()
		if err != nil {
			return room{}, fmt.Errorf("cannot tell the size of the memory, so set memory-size: %w", err)
		}
	}
	return room{
		volumeBytes:        volume.TotalBytes,
		diskFreeLimitBytes: cmp.Or(settings.DiskFreeLimit.Of(volume.TotalBytes), volume.DefaultFreeLimit()),
		memoryLimitBytes:   settings.MemoryLimit.Of(memoryBytes),
	}, nil
}

// share is the usual size, or one part of a small volume. There, the log alone
// could otherwise raise a disk alarm that no consumer can clear.
func (r room) share(usualBytes, parts int64) int64 {
	return min(usualBytes, cmp.Or(r.volumeBytes/parts, usualBytes))
}

func (n *node) clusterConfig(r room) cluster.Config {
	s := n.settings
	return cluster.Config{
		NodeName:           n.name,
		DataDir:            s.DataDir,
		RaftAddr:           s.RaftAddr,
		GossipAddr:         s.GossipAddr,
		AdvertiseHost:      s.AdvertiseHost,
		Expect:             s.Expect,
		Join:               s.Join,
		Secret:             []byte(s.ClusterSecret),
		Version:            version.Current().Version,
		Limits:             s.Limits(),
		Founding:           n.founding,
		TrailingLogBytes:   cmp.Or(s.TrailingLogBytes, r.share(64*mib, 16)),
		SnapshotEveryBytes: cmp.Or(s.SnapshotEveryBytes, r.share(64*mib, 16)),
		SegmentBytes:       cmp.Or(s.SegmentBytes, r.share(16*mib, 64)),
		Timers:             n.timers(),
		Logger:             n.logger,
	}
}

func (n *node) founding() (command.Found, error) {
	s := n.settings
	user, err := auth.FirstUser(s.DefaultUser, cmp.Or(s.DefaultPassword, auth.Guest), authOptions(s))
	return command.Found{ClusterName: s.ClusterName, User: user, VHost: s.DefaultVHost}, err
}

func authOptions(s *config.Config) auth.Options {
	options := auth.Options{NameFrom: auth.NameFrom(s.TLSLoginFrom)}
	if s.PasswordHashing == config.HashRabbitSHA256 {
		options.Algorithm = auth.RabbitSHA256
	}
	return options
}

func (n *node) transportConfig(room room) transport.Config {
	s := n.settings
	return transport.Config{
		Broker:          n.cluster,
		Auth:            n.clientAuth(),
		CheckToken:      n.auth.Token,
		Logger:          n.logger,
		Version:         version.Current().Number(),
		MaxMessageBytes: s.MaxMessageBytes,
		FrameMax:        uint32(s.FrameMaxBytes),
		ChannelMax:      uint16(s.ChannelMax),
		Heartbeat:       cmp.Or(s.Heartbeat, -1), // the transport's zero is its default, not off
		LoginTimeout:    s.LoginTimeout,
		MaxConnections:  s.MaxConnections,
		BufferedBytes:   room.memoryLimitBytes / 8,
	}
}
