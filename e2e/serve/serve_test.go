package serve

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const duplicating = `
proxies: {kafka: {protocol: kafka}}
faults: [{type: disconnect, side: reply, match: {op: publish, nth: 1}}]
assertions: [{type: no-duplicates}]
`

func TestSIGTERMWritesReportsAndExitsWithTheVerdict(t *testing.T) {
	t.Parallel()
	for idempotent, want := range map[string]int{"true": 0, "false": 1, "": 3} {
		t.Run(fmt.Sprint("exit ", want), func(t *testing.T) {
			t.Parallel()
			out := t.TempDir()
			s := serve(t, harness.File(t, "s.yaml", duplicating), "--out", out)
			contains(t, s.Output(), s.Control, "KAFKA_BOOTSTRAP_SERVERS="+s.Proxies["kafka"])
			if idempotent != "" {
				defer s.client(t, harness.GoDriver(t, "franz"), "--role produce --count 1 --option idempotent="+idempotent)()
				s.ctl(t, "wait", "--timeout", "1m", "{op: publish}").Passes(t)
			}
			if code := s.Stop(t); code != want {
				t.Fatalf("exit %d\n%s", code, s.Output())
			}
			contains(t, execute(t, out, "ls"), "report.json", "junit.xml", "report.html")
			traces, _ := filepath.Glob(filepath.Join(out, "*", "trace.jsonl"))
			harness.Exec(t, append([]string{"check"}, traces...)...).Exits(t, want)
		})
	}
}

func TestDurationEndsServe(t *testing.T) {
	t.Parallel()
	ready := filepath.Join(t.TempDir(), "ready.json")
	harness.Exec(t, "serve", "--control", "127.0.0.1:0", "--duration", "10ms", "--ready-file", ready).Exits(t, 3)
	if _, err := os.Stat(ready); err == nil {
		t.Fatal("the ready file outlived the server")
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	const loopback = "serve --control 127.0.0.1:0 "
	for line, says := range map[string]string{
		"serve --control 0.0.0.0:0":                        "--no-token",
		"serve --control " + echo(t):                       "address already in use",
		loopback + "--upstream 127.0.0.1:1":                "name one",
		loopback + "--ready-file " + t.TempDir():           "not a regular file",
		loopback + "--config " + t.TempDir() + "/x":        "no such file",
		"ctl --control " + harness.FreeAddr(t) + " health": "is `skewproxy serve` running",
		"ctl falt":   "unknown command",
		"init kafak": `did you mean "kafka"`,
		"init kafka " + harness.File(t, "mine.yaml", "me"): "exists",
	} {
		r := harness.Exec(t, words(line)...)
		r.Exits(t, 2)
		contains(t, r.Output, says)
	}
}

func TestCtl(t *testing.T) {
	t.Parallel()
	s := serve(t)
	addr := strings.TrimSpace(s.ctl(t, "proxy", "add", "it's", echo(t)).Output)
	s.ctl(t, "fault", "add", "{type: latency, latency: 1h}").Passes(t)
	s.ctl(t, "fault", "set", "latency", "{type: latency, latency: 1ms}").Passes(t)
	s.ctl(t, "wait", "--timeout", "1ms", "{op: connect}").Exits(t, 1)
	roundTrip(t, dial(t, addr), "x")
	contains(t, s.ctl(t, "fault", "list").Output, "matched 1  fired 1")
	contains(t, s.ctl(t, "events").Output, `"op":"connect"`)
	contains(t, execute(t, "", "sh", "-c", s.ctl(t, "env").Output+"echo $SKEWPROXY_IT_S_ADDR"), addr)
	s.ctl(t, "fault", "remove", "latency").Passes(t)
	s.ctl(t, "verdict").Passes(t)
	s.ctl(t, "proxy", "remove", "it's").Passes(t)
	if listed := s.ctl(t, "proxy", "list").Output; listed != "" {
		t.Fatal(listed)
	}
}

func TestTheToken(t *testing.T) {
	t.Setenv("SKEWPROXY_TOKEN", "sesame")
	s := serve(t)
	if resp, _ := send(t, s.Control, request{method: "GET", path: "/proxies"}); resp.StatusCode != 401 {
		t.Fatal(resp.Status)
	}
	s.ctl(t, "reset").Passes(t)
	execute(t, "", toxiproxyCLI(t), "--host", "http://:sesame@"+s.Control, "list")
}
