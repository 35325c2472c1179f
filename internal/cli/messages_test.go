package cli

import (
	"math/rand/v2"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
)

func TestBodiesComeBackByteForByte(t *testing.T) {
	s := newShell(t)
	noise := make([]byte, 300<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	s.ok("declare queue q")
	for _, body := range []string{"", "\ufeffa\r\n\x1b\n", string(noise)} {
		s.fed(body).ok("publish '' q")
		if got := s.ok("consume q -n 1 --no-newline"); got != body {
			t.Errorf("sent %.40q, got %.40q", body, got)
		}
	}
	s.ok("publish '' q -H n=1 -H t=x -p priority=3 -p Content-Type=text/x -p timestamp=5", "\xff")
	for _, want := range []string{`"n":1`, `"t":"x"`, `"priority":3`, `"content_type":"text/x"`, `"delivery_mode":2`, `"payload":"/w=="`} {
		contains(t, strings.Join(strings.Fields(s.ok("browse q --json")), ""), want)
	}
	s.shows("consume q -n 1 --json", `"payload_bytes":1,"payload":"/w==","payload_encoding":"base64"}`)
}

func TestBrowsingAndCountingTouchNothingElse(t *testing.T) {
	s := newShell(t)
	s.ok("declare queue q")
	s.fed("\ufeffa\r\n\r\nb\nc\n"+strings.Repeat("d", 100)).shows("publish '' q --lines", "published 4 messages")
	s.shows("browse q --offset 1 -n 1", `BODY 2 "" q false - - 1 b`)
	s.shows("browse q --offset 3", "100 "+strings.Repeat("d", tableBodyBytes)+"…")
	s.prints("consume q -n 2", "a\nb\n")
	s.shows("browse q", `BODY 3 "" q false - - 1 c 4 "" q false`)
	s.all("purge q")
	s.prints("consume q --idle 50ms", "")
	s.fails(exitNotFound, "consume nothing", "nothing")
	s.fed("a\n").fails(exitUnroutable, "publish '' nothing --lines", "line 1")
}

func TestAMessageThatCannotBeWrittenStays(t *testing.T) {
	s := newShell(t)
	s.all("declare queue q", "publish '' q precious")
	unwritable, err := os.Open(os.DevNull)
	check(t, err)
	defer unwritable.Close()
	cmd := s.command("consume q")
	cmd.Stdout = unwritable
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != exitFailed {
		t.Errorf("consume ended with %v", err)
	}
	s.prints("consume q -n 1", "precious\n")
}

func TestAnInterruptedConsumerHasAckedWhatItPrinted(t *testing.T) {
	s := newShell(t)
	s.ok("declare queue q")
	cmd := s.command("consume q")
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	s.fed("a\nb\n").ok("publish '' q --lines")
	readUntil(t, stdout, "a\nb\n")
	check(t, cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitInterrupted {
		t.Errorf("consume ended with %v", err)
	}
	s.shows("list queues", "q classic true 0 0 0")
}

func TestConsumeGuessesNoPortBehindAProxy(t *testing.T) {
	s := newShell(t)
	proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.node.Addrs.HTTP}))
	defer proxy.Close()
	s = s.with("WARREN_URL=" + proxy.URL)
	s.all("declare queue q", "publish '' q hello")
	s.fails(exitUsage, "consume q", "--amqp-url")
	s.with("WARREN_AMQP_URL="+s.node.URL()).prints("consume q -n 1", "hello\n")
}

func TestExplainSaysWhy(t *testing.T) {
	s := newShell(t)
	s.all("declare queue q", "bind amq.topic q order.*", "bind amq.headers q --arg n=1")
	s.shows("explain amq.topic order.new", "queues reached: q")
	s.shows("explain amq.headers -H n=1", "1 matched")
	s.exits(exitUnroutable, `explain amq.headers -H 'n="1"' --json`)
	stdout, _ := s.exits(exitUnroutable, "explain amq.topic order.br.created")
	contains(t, stdout, "miss order.* -> queue q")
	contains(t, stdout, "one word")
	s.shows("explain amq.topic --unroutable", "no recent message")
	s.fails(exitUnroutable, "publish amq.topic order.br.created x", "warren explain")
	s.shows("explain amq.topic --unroutable", `key "order.br.created"`)
	s.shows("list queues", "q classic true 0 0 0")
}

func TestAnUnroutableMessageIsSaidToLackItsLargeHeaders(t *testing.T) {
	s := newShell(t)
	s.exits(exitUnroutable, "publish amq.match key body -H", "large="+strings.Repeat("x", 50_000))
	s.shows("explain amq.match --unroutable", "headers too large to keep")
}
