//go:build browser

package ui_test

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

//go:embed testdata/finder.js
var finder string

func TestMain(m *testing.M) { testcluster.Main(m) }

// browser is a headless Chromium with one tab, which shows one node's UI.
type browser struct {
	t    *testing.T
	ctx  context.Context
	node *testcluster.Node
}

// newBrowser fails the test on any uncaught exception or breach of the content security policy.
func newBrowser(t *testing.T, node *testcluster.Node) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium")), chromedp.DisableGPU, chromedp.StartTimeout(testcluster.Patience),
		// The browser's own services have no business on the network.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*"), chromedp.Flag("no-proxy-server", true))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &browser{t: t, ctx: ctx, node: node}
	var reading sync.WaitGroup
	t.Cleanup(func() {
		if t.Failed() {
			shown, _ := ask[string](b, "text", "body")
			t.Logf("the page shows: %.2000s", shown)
		}
		closeTab()
		stop()
		reading.Wait()
	})
	b.do(chromedp.EmulateViewport(1280, 800))
	send(b, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: "{" + finder + "}"})
	messages := chromedp.Console(ctx)
	reading.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Type == chromedp.ConsoleError && message.Source != "network" {
				t.Errorf("%s:%d: %s", message.URL, message.Line+1, message)
			}
		}
	})
	return b
}

// loggedIn opens a browser on the overview, as guest.
func loggedIn(t *testing.T, node *testcluster.Node) *browser {
	b := newBrowser(t, node)
	b.open("")
	b.logIn("guest", "guest")
	b.see("h1", "Overview")
	return b
}

// in lends the browser to a subtest.
func (b *browser) in(t *testing.T) *browser { return &browser{t: t, ctx: b.ctx, node: b.node} }

// scenario is a subtest that borrows a browser.
type scenario struct {
	name string
	run  func(*browser)
}

// each runs scenarios that do not depend on each other, each from a page with no dialog left on it.
func (b *browser) each(scenarios []scenario) {
	for _, s := range scenarios {
		b.t.Run(s.name, func(t *testing.T) {
			lent := b.in(t)
			lent.open("nowhere")
			s.run(lent)
		})
	}
}

func (b *browser) logIn(user, password string) {
	b.t.Helper()
	b.fill("Username", user)
	b.fill("Password", password)
	b.click("Log in")
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func send[P, R any](b *browser, command cdp.Command[P, R], params P) {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, command, params); err != nil {
		b.t.Fatal(err)
	}
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// ask calls a function of testdata/finder.js.
func ask[T any](b *browser, function string, arguments ...string) (T, error) {
	encoded, _ := json.Marshal(arguments)
	ctx, cancel := context.WithTimeout(b.ctx, testcluster.Patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf("finder.%s(...%s)", function, encoded)))
}

// await asks until the function finds what it looks for.
func await[T any](b *browser, function string, arguments ...string) (value T) {
	b.t.Helper()
	testcluster.Eventually(b.t, fmt.Sprintf("%s %q", function, arguments), func() (err error) {
		value, err = ask[T](b, function, arguments...)
		return err
	})
	return value
}

// open goes to an address after "#/", and returns once the page before it is gone.
func (b *browser) open(address string) {
	b.t.Helper()
	if evaluate[string](b, "location.host") != b.node.Addrs.HTTP {
		b.do(chromedp.Navigate("http://" + b.node.Addrs.HTTP + "/#/" + address))
		return
	}
	script := fmt.Sprintf(`location.hash === %[1]q || new Promise((done) => {
		addEventListener("hashchange", () => done(true), { once: true });
		location.hash = %[1]q;
	})`, "#/"+address)
	if _, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script, chromedp.EvalAwaitPromise)); err != nil {
		b.t.Fatal(err)
	}
}

// refresh saves the wait for the page's own next refresh: a tab reloads its data on coming into view.
func (b *browser) refresh() {
	b.t.Helper()
	evaluate[bool](b, `document.dispatchEvent(new Event("visibilitychange"))`)
}

func (b *browser) click(text string) {
	b.t.Helper()
	b.clickAt("point", text)
}

func (b *browser) clickInMenu(text string) {
	b.t.Helper()
	b.clickAt("pointInMenu", text)
}

// clickAt aims again if the page has moved under the pointer.
func (b *browser) clickAt(function, text string) {
	b.t.Helper()
	testcluster.Eventually(b.t, "a click on "+text, func() error {
		point, err := ask[[]float64](b, function, text)
		if err != nil {
			return err
		}
		b.do(chromedp.MouseClickXY(point[0], point[1]))
		if !evaluate[bool](b, "finder.hit()") {
			return errors.New("it missed")
		}
		return nil
	})
}

func (b *browser) fill(label, text string) {
	b.t.Helper()
	await[bool](b, "select", label)
	send(b, input.InsertText, input.InsertTextParams{Text: text})
}

func (b *browser) choose(label, value string) {
	b.t.Helper()
	await[bool](b, "choose", label, value)
}

func (b *browser) press(keys string, options ...chromedp.KeyOption) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys, options...))
}

// shortcut is one event, as from a keyboard. press types its character even if the page has taken the key.
func (b *browser) shortcut(key string) {
	b.t.Helper()
	send(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: key, Text: key})
}

// submit clicks a dialog's button, and waits until the dialog has closed.
func (b *browser) submit(action string) {
	b.t.Helper()
	b.see("dialog", action)
	b.click(action)
	b.seeOnly("dialog", "")
}

func (b *browser) waitFor(selector, wanted string, holds func(text string) bool) {
	b.t.Helper()
	testcluster.Eventually(b.t, selector+" "+wanted, func() error {
		text, err := ask[string](b, "text", selector)
		if err == nil && !holds(text) {
			err = fmt.Errorf("it shows %.1000q", text)
		}
		return err
	})
}

// see waits until the selected elements show each of the texts.
func (b *browser) see(selector string, texts ...string) {
	b.t.Helper()
	for _, want := range texts {
		b.waitFor(selector, "to show "+want, func(text string) bool { return strings.Contains(text, want) })
	}
}

func (b *browser) seeOnly(selector, want string) {
	b.t.Helper()
	b.waitFor(selector, fmt.Sprintf("to show just %q", want), func(text string) bool { return text == want })
}

// card selects the card with a title.
func card(title string) string { return fmt.Sprintf("section[aria-label=%q]", title) }

// call uses the API beside the browser, and wants success.
func call(t *testing.T, node *testcluster.Node, method, route, body string) string {
	t.Helper()
	status, answer := node.HTTP(method, "/api/"+route, body)
	if status/100 != 2 {
		t.Fatalf("%s %s: %d %s", method, route, status, answer)
	}
	return answer
}

func (b *browser) call(method, route, body string) {
	b.t.Helper()
	call(b.t, b.node, method, route, body)
}

// awaitStored waits for what the broker does in its own time.
func (b *browser) awaitStored(route, text string) {
	b.t.Helper()
	testcluster.Eventually(b.t, route+" to have "+text, func() error {
		if answer := call(b.t, b.node, "GET", route, ""); !strings.Contains(answer, text) {
			return fmt.Errorf("it has %.1000s", answer)
		}
		return nil
	})
}

// wantStored checks that what the page did has reached the broker.
func (b *browser) wantStored(route string, texts ...string) {
	b.t.Helper()
	answer := call(b.t, b.node, "GET", route, "")
	for _, text := range texts {
		if !strings.Contains(answer, text) {
			b.t.Errorf("%s lacks %s: %s", route, text, answer)
		}
	}
}

func (b *browser) wantGone(route string) {
	b.t.Helper()
	if status, answer := b.node.HTTP("GET", "/api/"+route, ""); status != 404 {
		b.t.Errorf("%s: %d %s", route, status, answer)
	}
}

// escape encodes a name for a path, in the API or the UI.
func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }
