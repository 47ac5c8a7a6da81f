package serve

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	toxiclient "github.com/Shopify/toxiproxy/v2/client"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func execute(t testing.TB, dir, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

func TestToxiproxysGoClient(t *testing.T) {
	t.Parallel()
	client := toxiclient.NewClient(serve(t).Control)
	proxy, err := client.CreateProxy("db", harness.FreeAddr(t), echo(t))
	must(t, err)
	conn := dial(t, proxy.Listen)
	roundTrip(t, conn, "before")

	_, err = proxy.AddToxic("slow", "latency", "downstream", 1, toxiclient.Attributes{"latency": 100})
	must(t, err)
	_, err = proxy.UpdateToxic("slow", 1, toxiclient.Attributes{"latency": 200})
	must(t, err)
	if took := roundTrip(t, conn, "during"); took < 200*time.Millisecond {
		t.Fatalf("the round trip took %s", took)
	}
	must(t, proxy.RemoveToxic("slow"))
	if refusal := new(toxiclient.ApiError); !errors.As(proxy.RemoveToxic("slow"), &refusal) || refusal.Status != 404 {
		t.Fatalf("removing it again gave %v", refusal)
	}

	must(t, proxy.Disable())
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatalf("a disabled proxy's connection gave %v", err)
	}
	must(t, client.ResetState())
	roundTrip(t, dial(t, proxy.Listen), "after")
	must(t, proxy.Delete())
}

func toxiproxyCLI(t *testing.T) string {
	return harness.Build(t, "e2e", "github.com/Shopify/toxiproxy/v2/cmd/cli")
}

func TestToxiproxysCLI(t *testing.T) {
	t.Parallel()
	program, s, listen := toxiproxyCLI(t), serve(t), harness.FreeAddr(t)
	cli := func(line string) string {
		return execute(t, "", program, append([]string{"--host", "http://" + s.Control}, words(line)...)...)
	}
	cli("create -l " + listen + " -u " + echo(t) + " db")
	cli("toxic add -n cap -t limit_data -a bytes=1 db")
	cli("toxic update -n cap -a bytes=3 db")
	contains(t, cli("inspect db"), "type=limit_data", "bytes=3")
	conn := dial(t, listen)
	fmt.Fprint(conn, "hello")
	if got, _ := io.ReadAll(conn); string(got) != "hel" {
		t.Fatalf("%q came back", got)
	}
	cli("toxic remove -n cap db")
	cli("toggle db")
	contains(t, cli("list"), listen, "disabled")
	contains(t, cli("delete db"), "Deleted")
}

func TestToxiproxysNodeClient(t *testing.T) {
	t.Parallel()
	dir := harness.Path("e2e", "serve", "testdata", "node")
	execute(t, "", harness.Path("scripts", "npm-install.sh"), dir)
	execute(t, dir, harness.Tool(t, "node"), "use.js", serve(t).Control, echo(t))
}

func TestToxiproxysConfigFile(t *testing.T) {
	t.Parallel()
	s := serve(t, "--config", harness.File(t, "toxiproxy.json", fmt.Sprintf(`[
		{"name": "db", "listen": "127.0.0.1:0", "upstream": %[1]q, "toxics": [{"type": "latency", "attributes": {"latency": 100}}]},
		{"name": "off", "listen": "127.0.0.1:0", "upstream": %[1]q, "enabled": false}
	]`, echo(t))))
	if took := roundTrip(t, dial(t, s.Proxies["db"]), "x"); took < 100*time.Millisecond {
		t.Fatalf("the file's toxic was ignored: %s", took)
	}
	contains(t, s.Call(t, "GET", "/proxies/off", ""), `"enabled":false`)

	bad := harness.Exec(t, "serve", "--control", "127.0.0.1:0", "--config", harness.File(t, "bad.json", `[{"name": "db"}]`))
	bad.Exits(t, 2)
	contains(t, bad.Output, "bad.json", "upstream at proxy 1")
}
