//go:build browser

package browser

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
)

// foreignHost is another site's name, which the browser is told is this machine's. It can look up no other.
const foreignHost = "elsewhere.test"

var (
	stopBrowser  = func() {}
	startBrowser = sync.OnceValues(func() (context.Context, error) {
		options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.StartTimeout(time.Minute),
			chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
			chromedp.Flag("host-resolver-rules", "MAP "+foreignHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.*"),
			chromedp.Flag("no-sandbox", os.Geteuid() == 0))
		if path := os.Getenv("CHROMIUM"); path != "" {
			options = append(options, chromedp.ExecPath(path))
		}
		allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
		browser, closeTabs := chromedp.NewContext(allocator)
		stopBrowser = func() { closeTabs(); stop() }
		return browser, chromedp.Do(browser)
	})
)

func TestMain(m *testing.M) {
	status := harness.Main(m)
	stopBrowser()
	os.Exit(status)
}

// tab is a window of its own, since the console does not poll in a hidden one.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// open fails the test at its end if a script has thrown, or the content security policy has had to step in.
func open(t *testing.T, url string) tab {
	t.Helper()
	browser, err := startBrowser()
	require.NoError(t, err)
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	p := tab{t, ctx}
	require.NoError(t, chromedp.Do(ctx))
	messages, listening := chromedp.Console(ctx), sync.WaitGroup{}
	listening.Go(func() {
		for message, err := range messages {
			if err == nil && isFault(message) && !strings.Contains(url, foreignHost) {
				t.Errorf("the browser reported: %s", message.Text)
			}
		}
	})
	t.Cleanup(func() { closeTab(); listening.Wait() })
	p.do(chromedp.EmulateViewport(1360, 860), chromedp.Navigate(url))
	return p
}

func isFault(message chromedp.ConsoleMessage) bool {
	return message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy")
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, 3*harness.Patience)
	defer cancel()
	require.NoError(p.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](p tab, script string, args ...any) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, harness.Patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
}

// text is what the page shows, with single spaces.
func (p tab) text() string {
	text, _ := evaluate[string](p, "document.body.innerText") // fails while the page loads
	return strings.Join(strings.Fields(text), " ")
}

func (p tab) await(what string, done func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(2 * harness.Patience); !done(); time.Sleep(30 * time.Millisecond) {
		require.True(p.t, time.Now().Before(deadline), "waited in vain for %s on: %s", what, p.text())
	}
}

func (p tab) expect(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.await(fmt.Sprintf("%q", text), func() bool { return strings.Contains(p.text(), text) })
	}
}

// click presses the first link or button whose text starts so, in the open dialog if there is one.
// It finds and presses in one step, since a live part may be redrawn at any moment.
func (p tab) click(label string) {
	p.t.Helper()
	p.await("the control "+label, func() bool {
		clicked, _ := evaluate[bool](p, `(() => {
			const control = [...(document.querySelector("dialog") ?? document).querySelectorAll("a, button:enabled")]
				.find((each) => each.innerText.trim().startsWith(%q));
			control?.click();
			return control !== undefined;
		})()`, label)
		return clicked
	})
}

// fill takes pairs of a field's name and its value.
func (p tab) fill(pairs ...string) {
	p.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		p.await("the field "+pairs[i], func() bool {
			filled, _ := evaluate[bool](p, `(() => {
				const field = [...document.getElementsByName(%q)].at(-1);
				field.value = %q;
				return field.dispatchEvent(new Event("input", { bubbles: true }));
			})()`, pairs[i], pairs[i+1])
			return filled
		})
	}
}

func (p tab) count(selector string) int {
	p.t.Helper()
	n, err := evaluate[int](p, "document.querySelectorAll(%q).length", selector)
	require.NoError(p.t, err)
	return n
}
