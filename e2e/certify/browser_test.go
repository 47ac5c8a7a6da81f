package certify

import (
	"bufio"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// tab is a page in headless Chromium, driven over the DevTools pipe.
type tab struct {
	t       *testing.T
	in      *os.File
	out     *bufio.Reader
	id      int
	session string
}

// openReport fails the test on any exception or log entry of the page, such as a breach of its policy.
func openReport(t *testing.T, dir string) *tab {
	t.Helper()
	b := startChromium(t)
	var made struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &made)
	b.call("Target.attachToTarget", object{"targetId": made.TargetID, "flatten": true}, &made)
	b.session = made.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		b.call(domain+".enable", object{}, &made)
	}
	b.call("Page.navigate", object{"url": (&url.URL{Scheme: "file", Path: filepath.Join(dir, "report.html")}).String()}, &made)
	b.want(`new Promise((loaded) => document.readyState === 'complete' ? loaded(true) : addEventListener('load', () => loaded(true)))`)
	return b
}

func startChromium(t *testing.T) *tab {
	t.Helper()
	commands, in, _ := os.Pipe()
	out, answers, _ := os.Pipe()
	profile, err := os.MkdirTemp("", "chromium")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(harness.Tool(t, "chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe",
		"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1200,1600", "--user-data-dir="+profile)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{commands, answers}, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(os.Environ(), "TMPDIR="+profile)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = commands.Close(), answers.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_, _, _, _ = cmd.Wait(), in.Close(), out.Close(), os.RemoveAll(profile)
	})
	return &tab{t: t, in: in, out: bufio.NewReader(out)}
}

func (b *tab) call(method string, params object, result any) {
	b.t.Helper()
	b.id++
	request := object{"id": b.id, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	data, _ := json.Marshal(request)
	_, _ = b.in.Write(append(data, 0)) // a failure shows in the read
	for {
		var answer struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
		}
		data, err := b.out.ReadBytes(0)
		if err != nil || json.Unmarshal(data[:len(data)-1], &answer) != nil || answer.Error != nil ||
			answer.Method == "Runtime.exceptionThrown" || answer.Method == "Log.entryAdded" {
			b.t.Fatalf("%s: %v %s", method, err, data)
		}
		if answer.ID == b.id {
			_ = json.Unmarshal(answer.Result, result) // what is missing fails its check
			return
		}
	}
}

func (b *tab) eval(expression string) any {
	b.t.Helper()
	var got struct{ Result struct{ Value any } }
	b.call("Runtime.evaluate", object{"expression": expression, "awaitPromise": true, "returnByValue": true}, &got)
	return got.Result.Value
}

// want requires that an expression is true.
func (b *tab) want(expression string) {
	b.t.Helper()
	if got := b.eval(expression); got != true {
		b.t.Errorf("%s is %v", expression, got)
	}
}

// follow clicks a link within the page, and waits until the page has seen it.
func (b *tab) follow(selector string) {
	b.t.Helper()
	b.want(`new Promise((seen) => { addEventListener('hashchange', () => seen(true)); document.querySelector('` + selector + `').click() })`)
}
