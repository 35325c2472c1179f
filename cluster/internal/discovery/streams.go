package discovery

import (
	"net"
	"sync"

	"github.com/hashicorp/memberlist"
)

// maxStreams bounds the inbound TCP connections, which need no secret to be
// accepted. More are closed at once, so that they cannot take the store's descriptors.
const maxStreams = 32

// boundedTransport is memberlist's own, with that bound.
type boundedTransport struct {
	*memberlist.NetTransport
	streams chan net.Conn
	stop    chan struct{}
	passing sync.WaitGroup
}

// listen binds the configured port, and fills it in if that was 0.
func listen(config *memberlist.Config) (*boundedTransport, error) {
	inner, err := memberlist.NewNetTransport(&memberlist.NetTransportConfig{
		BindAddrs: []string{config.BindAddr}, BindPort: config.BindPort, Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	config.BindPort, config.AdvertisePort = inner.GetAutoBindPort(), inner.GetAutoBindPort()
	t := &boundedTransport{NetTransport: inner, streams: make(chan net.Conn, maxStreams), stop: make(chan struct{})}
	t.passing.Go(t.passStreams)
	return t, nil
}

func (t *boundedTransport) passStreams() {
	slots := make(chan struct{}, maxStreams)
	for {
		select {
		case <-t.stop:
			return
		case conn := <-t.NetTransport.StreamCh():
			select {
			case slots <- struct{}{}:
				t.streams <- stream{conn, sync.OnceFunc(func() { <-slots })}
			default:
				_ = conn.Close()
			}
		}
	}
}

func (t *boundedTransport) StreamCh() <-chan net.Conn { return t.streams }

func (t *boundedTransport) Shutdown() error {
	err := t.NetTransport.Shutdown()
	close(t.stop)
	t.passing.Wait()
	return err
}

type stream struct {
	net.Conn
	release func()
}

func (s stream) Close() error {
	s.release()
	return s.Conn.Close()
}
