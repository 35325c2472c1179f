package cli

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/cli/bench"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

func (s shell) bench(code int, flags string, urls ...string) bench.Result {
	s.t.Helper()
	stdout, _ := s.exits(code, "bench --json "+flags, urls...)
	return decode[bench.Result](s.t, stdout)
}

func (s shell) hasNothingOfBench() {
	s.t.Helper()
	if left := s.ok("list queues") + s.ok("list exchanges"); strings.Contains(left, "warren-bench") {
		s.t.Errorf("left behind:\n%s", left)
	}
}

func TestBenchTakesItsLoginFromTheEnvironment(t *testing.T) {
	s := newShell(t)
	s.with("WARREN_PASSWORD=wrong").exits(exitDenied, "bench --messages 1 amqp://"+s.node.Addrs.AMQP)
	s.with("WARREN_PASSWORD=wrong").bench(0, "--messages 1", "amqp://guest:guest@"+s.node.Addrs.AMQP)
}

func TestBenchAccountsForEveryWorkload(t *testing.T) {
	s := newShell(t)
	for flags, copies := range map[string]int64{
		"--exchange-type default --size 16":                                1,
		"--publishers 3 --consumers 3 --queues 10 --declarers 4":           1,
		"--consumers 3 --multi-ack --queue-type classic":                   1,
		"--exchange-type fanout --queues 4 --consumers 3":                  4,
		"--exchange-type topic --bindings 12 --queues 3":                   1,
		"--exchange-type headers --bindings 12 --queues 3":                 1,
		"--fill-then-drain --size 200KiB --prefetch 7":                     1,
		"--amqp10 --exchange-type default --size 200KiB --prefetch 7":      1,
		"--amqp10 --exchange-type headers --queues 3 --multi-ack":          1,
		"--amqp10 --exchange-type fanout --queues 2 --fill-then-drain":     2,
		"--amqp091-go --exchange-type default --size 200KiB --prefetch 7":  1,
		"--amqp091-go --exchange-type headers --bindings 12 --queues 3":    1,
		"--amqp091-go --exchange-type fanout --queues 2 --fill-then-drain": 2,
		"--amqp091-go --publishers 3 --consumers 2 --confirm-window 1":     1,
		"--rate 1000 --confirm-window 5":                                   1,
	} {
		r := s.bench(0, "--messages 50 "+flags, s.node.URL())
		if r.Counts != (bench.Counts{Published: 50, Confirmed: 50, Consumed: 50 * copies}) || !r.Complete || r.DeliveryLatency.P50 <= 0 {
			t.Errorf("%s: %+v", flags, r)
		}
		if strings.Contains(flags, "--rate") && r.PublishSeconds < 0.049 {
			t.Errorf("%s took only %v s", flags, r.PublishSeconds)
		}
	}
	s.shows("bench --duration 100ms --rate 100 "+s.node.URL(), "lost 0, duplicated 0")
	s.hasNothingOfBench()
}

func TestBenchMeasuresProcesses(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	s := newShell(t)
	s.node.Stop()
	pid := strconv.Itoa(s.node.Start().PID())
	s.node.AwaitReady()
	r := s.bench(0, "--messages 20000 --rest 20ms --pids "+pid, s.node.URL())
	if b := r.Broker; b == nil || b.CPUMicrosEach <= 0 || b.LargestRSSMiB < 1 || b.IdleCPUPercent == nil {
		t.Errorf("got %+v", b)
	}
}

// tamper passes connections on to the node. It lets edit change each frame that a client sends.
func (s shell) tamper(edit func(frame []byte) []byte) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(s.t, err)
	var relays sync.WaitGroup
	var editing sync.Mutex
	s.t.Cleanup(func() { listener.Close(); relays.Wait() })
	relay := func(client net.Conn) {
		defer client.Close()
		broker, err := net.Dial("tcp", s.node.Addrs.AMQP)
		if err != nil {
			return
		}
		defer broker.Close()
		relays.Go(func() { _, _ = io.Copy(client, broker) })
		for _, err = io.CopyN(broker, client, int64(len(amqp.ProtocolHeader))); err == nil; {
			frame := make([]byte, framePrefixBytes)
			_, err = io.ReadFull(client, frame)
			if err != nil {
				return
			}
			frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame[3:])+1)...)
			_, err = io.ReadFull(client, frame[framePrefixBytes:])
			if err != nil {
				return
			}
			editing.Lock()
			frame = edit(frame)
			editing.Unlock()
			_, err = broker.Write(frame)
		}
	}
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			relays.Go(func() { relay(client) })
		}
	})
	return "amqp://guest:guest@" + listener.Addr().String()
}

const framePrefixBytes = 7

// faults makes a sound broker lose, repeat and damage so many messages.
type faults struct{ lose, repeat, damage int }

func (f *faults) edit(frame []byte) []byte {
	payload := frame[framePrefixBytes : len(frame)-1]
	var ack amqp.BasicAck
	switch isMethod := amqp.FrameType(frame[0]) == amqp.FrameMethod; {
	case isMethod && amqp.PeekMethodID(payload) == amqp.BasicPublishID && f.lose > 0:
		f.lose--
		payload[len(payload)-2] = 'x' // the key's last byte: the message is confirmed, and reaches no queue
	case isMethod && amqp.PeekMethodID(payload) == amqp.BasicAckID && f.repeat > 0 && ack.Decode(payload) == nil:
		f.repeat--
		return (&amqp.BasicReject{DeliveryTag: ack.DeliveryTag, Requeue: true}).AppendFrame(nil, 1)
	case amqp.FrameType(frame[0]) == amqp.FrameBody && f.damage > 0:
		f.damage--
		payload[len(payload)-1]++
	}
	return frame
}

func TestBenchDetectsFaults(t *testing.T) {
	for name, c := range map[string]struct {
		faults
		flags                     string
		lost, duplicated, invalid int64
	}{
		"damaged":                    {faults{damage: 3}, "--timeout 5s", 3, 0, 3},
		"duplicated":                 {faults{repeat: 2}, "", 0, 2, 0},
		"damaged, by the library":    {faults{damage: 3}, "--amqp091-go --timeout 5s", 3, 0, 3},
		"duplicated, by the library": {faults{repeat: 2}, "--amqp091-go", 0, 2, 0},
		// As many deliveries come as were due, so a total would show nothing.
		"evened out": {faults{lose: 2, repeat: 2}, "--timeout 5s", 2, 2, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			r := s.bench(exitLoss, "--messages 20 --prefetch 1 --queue-type classic "+c.flags, s.tamper(c.edit))
			if r.Confirmed != 20 || r.Lost != c.lost || r.Duplicated != c.duplicated || r.Invalid != c.invalid {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestBenchDoesNotCountARefusalAsALoss(t *testing.T) {
	s := newShell(t)
	s.ok("policy set cap ^warren-bench max-length=10 overflow=reject-publish")
	for _, client := range []string{"", " --amqp091-go"} {
		r := s.bench(0, "--messages 50 --fill-then-drain --queue-type classic"+client, s.node.URL())
		if r.Counts != (bench.Counts{Published: 50, Confirmed: 10, Nacked: 40, Consumed: 10}) {
			t.Errorf("with%s: got %+v", client, r)
		}
	}
}

func TestBenchPublishersWaitForEachConfirm(t *testing.T) {
	s := newShell(t)
	var libraries atomic.Int64
	neverConfirms := s.tamper(func(frame []byte) []byte {
		if bytes.Contains(frame, []byte("golang")) { // the platform that the library names
			libraries.Add(1)
		}
		isMethod := amqp.FrameType(frame[0]) == amqp.FrameMethod
		if !isMethod || amqp.PeekMethodID(frame[framePrefixBytes:]) == amqp.BasicPublishID {
			return nil
		}
		return frame
	})
	for _, client := range []string{"", " --amqp091-go"} {
		r := s.bench(exitFailed, "--publishers 100 --confirm-window 1 --duration 1h --timeout 1s"+client, neverConfirms)
		if r.Counts != (bench.Counts{Published: 100}) {
			t.Errorf("with%s: got %+v", client, r)
		}
	}
	if n := libraries.Load(); n != 101 {
		t.Errorf("%d connections were the library's, not those of 100 publishers and a consumer", n)
	}
}

func TestBenchSaysWhyTheBrokerRefusedTheLibrary(t *testing.T) {
	s := newShell(t)
	toNoExchange := s.tamper(func(frame []byte) []byte {
		if amqp.PeekMethodID(frame[framePrefixBytes:]) == amqp.BasicPublishID {
			return bytes.Replace(frame, []byte("warren"), []byte("absent"), 1)
		}
		return frame
	})
	if r := s.bench(exitNotFound, "--amqp091-go --messages 5", toNoExchange); r.Nacked != 0 || r.Complete {
		t.Errorf("got %+v", r)
	}
}

func TestBenchOutlivesItsSparedNodeAndCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, 3)
	leader, followers := cluster.Leader(), cluster.Followers()
	s := shellAt(t, followers[0])
	cmd := s.command("bench --json --spare-first --rate 50 --confirm-window 1 --duration 1h", leader.URL(), followers[0].URL(), followers[1].URL())
	var stdout strings.Builder
	cmd.Stdout = &stdout
	progress, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	readUntil(t, progress, "consumed/s")
	leader.Kill()
	cluster.Leader()
	check(t, cmd.Process.Signal(os.Interrupt))
	rest, _ := io.ReadAll(progress) // Wait reports the failure
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitInterrupted {
		t.Fatalf("bench ended with %v: %s", err, rest)
	}
	if r := decode[bench.Result](t, stdout.String()); r.Complete || r.Published == 0 {
		t.Errorf("got %+v", r)
	}
	s.hasNothingOfBench()
}
