package fsm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
)

func TestTheRiseDoubtsOnlyLinksThatAPolicymakerCouldGainBy(t *testing.T) {
	const (
		maker   = "PutUser Name=u Tags=policymaker"
		full    = "\nPutPermission User=u Configure=^mine Write=.* Read=^.*$ VHost="
		limited = "\nPutPermission User=u Configure=^mine Write=^mine Read=^mine VHost="
		topics  = "\nPutTopicPermission User=u VHost=/ Exchange=x Write=.* Read=^own"

		shovel, upstream, set = links.ShovelComponent, links.UpstreamComponent, links.SetComponent

		takes   = `{"src-uri":"amqp://","src-queue":"private","dest-uri":"amqp://far"}`
		follows = `{"uri":["amqp://far","amqp:///other"]}`
	)
	for _, c := range []struct {
		users, component, value string
		doubted                 bool
	}{
		{maker + limited + "/", shovel, takes, true},
		{maker + full + "/", shovel, takes, false},
		{maker + full + "/" + limited + "other", shovel, takes, false},
		{maker + limited + "other", shovel, takes, false},
		{maker + ",administrator" + limited + "/", shovel, takes, false},
		{"PutUser Name=u Tags=management" + limited + "/", shovel, takes, false},
		{maker + limited + "/", shovel, `{"src-uri":"amqp://a:b@","src-queue":"private","dest-uri":"amqp://far"}`, false},
		{maker + limited + "/", shovel, `{"src-uri":"amqp://","src-queue":"mine","dest-uri":"amqp://","dest-exchange":"mine"}`, false},
		{maker + limited + "/", shovel, `{"src-uri":"amqp://","src-queue":"mine","dest-uri":"amqp://","dest-queue":"private"}`, true},
		{maker + limited + "/", shovel, `{"src-uri":"amqp://far","src-queue":"mine","dest-uri":"amqp://"}`, true},
		{maker + limited + "/", shovel, `{"src-uri":"amqp://","src-queue":"private","dest-uri":"amqp:///other"}`, false},
		{maker + full + "/" + topics, shovel, `{"src-uri":"amqp://","src-exchange":"x","dest-uri":"amqp://far"}`, true},
		{maker + full + "/" + topics, shovel, `{"src-uri":"amqp://","src-exchange":"y","dest-uri":"amqp://","dest-exchange":"x"}`, false},
		{maker + full + "/" + topics, upstream, `{"uri":"amqp://"}`, true},
		{maker + full + "/" + limited + "other", upstream, follows, true},
		{maker + limited + "/" + full + "other", upstream, follows, false},
		{maker + limited + "/", upstream, follows, false},
		{maker + full + "/", set, `[{"upstream":"up","exchange":"private"}]`, true},
		{maker + limited + "/", set, `[{"upstream":"up"}]`, false},
	} {
		s := newScript(t, 1)
		put := func(component, name, value string) {
			codes := strings.ReplaceAll(strings.Trim(fmt.Sprintf("%d", []byte(value)), "[]"), " ", ",") // a script takes bytes as numbers
			s.step(fmt.Sprintf("PutParameter VHost=/ Component=%s Name=%s Value=%s", component, name, codes))
		}
		s.step("PutVHost Name=other\n" + c.users)
		put(upstream, "up", follows)
		put(c.component, "old", c.value)
		s.step("upgrade")
		put(c.component, "recent", c.value)
		makerOf := func(name string) string { return s.vhosts.get("/").parameters.get(pairKey(c.component, name)).Maker }
		if (makerOf("old") == command.UnknownMaker) != c.doubted || makerOf("recent") != "" {
			t.Errorf("after\n%s\nthe %s %s has the maker %q, and a later one %q", c.users, c.component, c.value, makerOf("old"), makerOf("recent"))
		}
	}
}

func TestTheRiseReadsURIsAsLinksDo(t *testing.T) {
	for _, text := range []string{
		"amqp://", " AMQPS:// ", "amqp:///", "amqp:///%2F", "amqp:///a%20b%25c?heartbeat=5", "amqp://?heartbeat=5", "amqp://@/a", "amqp://:secret@/a",
		"amqp://u@", "amqp://u:p@/a", "amqp://:5672", "amqp://far/a", "amqp://:p@far",
	} {
		want, err := links.ParseURI(text, "own")
		if err != nil {
			t.Fatal(text, err)
		}
		if vhost, isAnonymous := anonymousVHost(text, "own"); isAnonymous != want.Anonymous() || isAnonymous && vhost != want.VHost {
			t.Errorf("%q gives %q and %v, not %+v", text, vhost, isAnonymous, want)
		}
	}
}
