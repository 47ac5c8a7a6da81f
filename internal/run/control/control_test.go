package control

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.uber.org/goleak"
	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/internal/run/testbed"
	"github.com/skewproxy/skewproxy/internal/scenario"
)

func TestMain(m *testing.M) {
	zerolog.SetGlobalLevel(zerolog.WarnLevel)
	goleak.VerifyTestMain(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	*Server
	t testing.TB
}

func open(t testing.TB, text string, o Options) fixture {
	t.Helper()
	sc := scenario.Empty("test")
	if text != "" {
		var err error
		sc, err = scenario.Parse(scenario.Source{Name: "test", Data: []byte(text)}, scenario.Overrides{})
		must(t, err)
	}
	live, err := testbed.OpenLive(t.Context(), sc, testbed.Options{})
	must(t, err)
	t.Cleanup(func() { _, _ = live.Finish("") })
	return fixture{New(live, o), t}
}

// send takes a line such as "GET /v1/faults", and headers as name, value.
func (f fixture) send(line, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	r, w := httptest.NewRequest(method, "http://localhost"+path, strings.NewReader(body)), httptest.NewRecorder()
	for pair := range slices.Chunk(headers, 2) {
		if r.Header.Set(pair[0], pair[1]); pair[0] == "Host" {
			r.Host = pair[1]
		}
	}
	f.ServeHTTP(w, r)
	return w
}

// expect requires a status, and an answer that holds each of parts.
func (f fixture) expect(line, body string, status int, parts ...string) string {
	f.t.Helper()
	w := f.send(line, body)
	if w.Code != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(w.Body.String(), part) }) {
		f.t.Fatalf("%s %.80s gave %d %s\nwant %d with %q", line, body, w.Code, w.Body, status, parts)
	}
	return w.Body.String()
}

func echo(t testing.TB) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(conn, conn); conn.Close() }()
		}
	}()
	return l.Addr().String()
}

func echoScenario(t testing.TB, more string) string {
	return fmt.Sprintf("proxies: {echo: {protocol: tcp, upstream: %q}}\n%s", echo(t), more)
}

func (f fixture) addr(proxy string) string {
	var p struct{ Listen string }
	must(f.t, json.Unmarshal([]byte(f.expect("GET /proxies/"+proxy, "", 200)), &p))
	return p.Listen
}

// ping makes one round trip on a new connection.
func (f fixture) ping() {
	f.t.Helper()
	conn, err := net.Dial("tcp", f.addr("echo"))
	must(f.t, err)
	defer conn.Close()
	must(f.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	fmt.Fprint(conn, "x")
	_, err = conn.Read(make([]byte, 1))
	must(f.t, err)
}

const slowConnect = `{"type": "delay", "by": "1ms", "match": {"op": "connect"}}`

func TestFaultsAreCountedChangedAndRemoved(t *testing.T) {
	f := open(t, echoScenario(t, ""), Options{})
	f.expect("POST /v1/faults", slowConnect, 201, `"name":"delay"`, `"by":"1ms"`, `"fired":0`)
	f.expect("POST /v1/faults", "{type: latency, latency: 1, name: lag}", 201)
	f.ping()
	f.expect("GET /v1/faults/delay", "", 200, `"matched":1,"fired":1`)
	f.expect("GET /v1/faults/lag", "", 200, `"matched":1,"fired":1`)
	f.expect("GET /v1/verdict", "", 200, `"verdict":"pass"`)
	f.expect("GET /metrics", "", 200, `skewproxy_fault_fired_total{name="lag",type="latency"} 1`, `skewproxy_verdict{verdict="pass"} 1`,
		`toxiproxy_proxy_received_bytes_total{direction="upstream"`, "go_goroutines")

	f.expect("PUT /v1/faults/lag", "{type: latency, latency: 2, toxicity: 0}", 200, `"fired":0`, `"toxicity":0`)
	f.expect("PUT /v1/faults/lag", slowConnect, 200, `"type":"delay"`)
	f.expect("DELETE /v1/faults/lag", "", 204)
	f.expect("DELETE /v1/faults/lag", "", 404)
	f.expect("GET /v1/verdict", "", 200, `"verdict":"inconclusive"`, "lag never fired")
}

func TestResetBringsTheScenarioBack(t *testing.T) {
	f := open(t, echoScenario(t, "faults: ["+slowConnect+", {type: latency, latency: 1}]"), Options{})
	before := f.expect("GET /v1/faults", "", 200)
	for range 2 {
		f.ping()
		f.expect("POST /v1/finish", "", 200, `"verdict":"pass"`)
		f.expect("DELETE /v1/faults/latency", "", 204)
		f.expect("POST /v1/assertions", "{type: finishes}", 201)
		f.expect("POST /proxies/echo/toxics", `{"type": "timeout"}`, 200)
		f.expect("PATCH /proxies/echo", `{"enabled": false}`, 200)

		f.expect("POST /v1/reset", "", 204)
		f.expect("GET /v1/faults", "", 200, before)
		f.expect("GET /v1/assertions", "", 200, "[]")
		f.expect("GET /v1/verdict", "", 200, `"verdict":"inconclusive"`)
		f.expect("POST /v1/wait?timeout=1ms", "{op: connect}", 408)
	}
}

func TestBadRequestsNameTheFieldAndChangeNothing(t *testing.T) {
	f := open(t, echoScenario(t, "faults: ["+slowConnect+"]"), Options{})
	before := f.expect("GET /v1/faults", "", 200)
	for _, c := range []struct {
		line, body string
		status     int
		says       string
	}{
		{"POST /v1/faults", "", 400, `"field":"body"`},
		{"POST /v1/faults", `{"type": `, 400, "not valid"},
		{"POST /v1/faults", "{type: dely}", 400, `"field":"type"`},
		{"POST /v1/faults", "{type: delay, by: 500}", 400, `"field":"by"`},
		{"POST /v1/faults", "{type: delay, by: 1s, match: {proxy: nope}}", 400, `"field":"match.proxy"`},
		{"POST /v1/faults", "{type: throttle, time: 1s}", 400, "can't be done on tcp"},
		{"POST /v1/faults", "{type: slicer, average_size: 0}", 400, `"field":"average_size"`},
		{"POST /v1/faults", "{type: latency, latency: 1, toxicity: 2}", 400, `"field":"toxicity"`},
		{"POST /v1/faults", "{type: drop, name: a/b}", 400, `"field":"name"`},
		{"POST /v1/faults", "{type: timeout, name: delay}", 409, "name: "},
		{"POST /v1/faults", strings.Repeat(" ", 1<<20+1), 413, "1 MiB"},
		{"PUT /v1/faults/delay", "{type: delay}", 400, "by"},
		{"PUT /v1/faults/delay", "{type: drop, name: other}", 400, `"field":"name"`},
		{"PUT /v1/faults/nope", "{type: drop}", 404, "nope"},
		{"POST /v1/assertions", "{type: lock-renewal}", 400, `"field":"type"`},
		{"POST /v1/wait?timeout=5", "{op: connect}", 400, `"field":"timeout"`},
		{"POST /v1/wait", "{op: jump}", 400, `"field":"op"`},
		{"GET /v1/events?since=-1", "", 400, `"field":"since"`},
		{"GET /v1/events?folow=true", "", 400, "follow"},
		{"GET /v1/env?client=1", "", 400, `"field":"client"`},
		{"POST /proxies", `{"name": "p", "upstream": "127.0.0.1:1", "protocol": "kafak"}`, 400, "kafka"},
		{"POST /proxies", `{"name": "p", "upstream": "gopher://localhost", "protocol": "kafka"}`, 400, "upstream: "},
		{"PATCH /proxies/echo", `{"protocol": "kafka"}`, 400, "protocol: "},
		{"POST /proxies/echo/toxics", `{"type": "slicer"}`, 400, "average_size: "},
		{"POST /proxies/echo/toxics", `{"type": "bandwidth", "attributes": {"rate": -1}}`, 400, "rate: "},
	} {
		f.expect(c.line, c.body, c.status, c.says)
	}
	f.expect("GET /v1/faults", "", 200, before)
	f.expect("GET /v1/assertions", "", 200, "[]")
	f.expect("GET /proxies/p", "", 404)
}

func FuzzRequest(f *testing.F) {
	lines := []string{"POST /v1/faults", "PUT /v1/faults/delay", "POST /v1/assertions", "POST /v1/wait?timeout=0", "POST /proxies/echo/toxics"}
	for i, body := range []string{slowConnect, "{type: slicer, average_size: 1}", "{type: finishes}", "{op: close}", `{"type": "noop"}`} {
		f.Add(uint8(i), body)
	}
	server := open(f, echoScenario(f, ""), Options{})
	f.Fuzz(func(t *testing.T, line uint8, body string) {
		if w := server.send(lines[int(line)%len(lines)], body); w.Code >= 500 {
			t.Fatal(w.Code, w.Body)
		}
	})
}

func TestWaitAndFollow(t *testing.T) {
	f := open(t, echoScenario(t, ""), Options{})
	server := httptest.NewServer(f)
	defer server.Close()
	f.ping()
	lines, err := Client{Addr: server.URL}.Open(t.Context(), "GET", "/v1/events?follow=true", "")
	must(t, err)
	defer lines.Close()
	f.expect("POST /v1/wait", "{op: connect}", 200, `"seq":1`)
	f.expect("POST /v1/wait?since=1&timeout=10ms", "{op: connect}", 408)
	second := make(chan string)
	go func() { second <- f.send("POST /v1/wait", "{op: connect, count: 2, quiet: 5ms}").Body.String() }()
	f.ping()
	if got := <-second; !strings.Contains(got, `"conn":2`) {
		t.Fatal(got)
	}
	scanner := bufio.NewScanner(lines)
	for seq := 1; !strings.Contains(scanner.Text(), `"conn":2`); seq++ {
		if !scanner.Scan() || !strings.HasPrefix(scanner.Text(), fmt.Sprintf(`{"seq":%d,`, seq)) {
			t.Fatalf("line %d is %q: %v", seq, scanner.Text(), scanner.Err())
		}
	}
}

func TestAProxyWithNoHostListensOnLoopback(t *testing.T) {
	f := open(t, "", Options{})
	f.expect("POST /proxies", fmt.Sprintf(`{"name": "echo", "upstream": %q}`, echo(t)), 201, `"listen":"127.0.0.1:`)
	f.expect("POST /proxies", `{"name": "off", "upstream": "127.0.0.1:1", "enabled": false}`, 201)
	f.expect("POST /proxies/echo/toxics", `{"type": "latency"}`, 200)
	f.ping()
	f.expect("GET /v1/proxies", "", 200, `"name":"latency_downstream","type":"latency","matched":1,"fired":1`)
	f.expect("GET /v1/env", "", 200, `"SKEWPROXY_ECHO_ADDR":"`+f.addr("echo"))
}

func TestGuards(t *testing.T) {
	f := open(t, "", Options{Token: "sesame"})
	const bearer, good = "Authorization", "Bearer sesame"
	for _, c := range []struct {
		line    string
		headers []string
		status  int
	}{
		{"GET /v1/health", nil, 200},
		{"GET /v1/faults", nil, 401},
		{"GET /metrics", nil, 401},
		{"POST /reset", nil, 401},
		{"GET /proxies", []string{bearer, "Bearer sesam"}, 401},
		{"GET /proxies", []string{bearer, good}, 200},
		{"GET /proxies", []string{bearer, "Basic OnNlc2FtZQ=="}, 200},
		{"POST /v1/reset", []string{bearer, good, "Origin", "http://page.test"}, 403},
		{"POST /reset", []string{bearer, good, "Origin", "null"}, 403},
		{"GET /v1/env", []string{bearer, good, "Sec-Fetch-Site", "same-site"}, 403},
		{"GET /v1/env", []string{bearer, good, "User-Agent", "Mozilla/5.0", "Host", "page.test:8474"}, 403},
		{"GET /v1/env", []string{bearer, good, "User-Agent", "Mozilla/5.0", "Sec-Fetch-Site", "none"}, 200},
		{"GET /v1/env", []string{bearer, good, "Host", "skewproxy:8474"}, 200},
	} {
		if w := f.send(c.line, "", c.headers...); w.Code != c.status {
			t.Errorf("%s %q gave %d", c.line, c.headers, w.Code)
		}
	}
}

func TestListenStaysOnLoopback(t *testing.T) {
	for _, addr := range []string{"0.0.0.0:0", "[::]:0"} {
		if _, err := Listen(addr, false); err == nil || !strings.Contains(err.Error(), "--no-token") {
			t.Errorf("%s: %v", addr, err)
		}
	}
	l, err := Listen(":0", false)
	must(t, err)
	defer l.Close()
	if !l.Addr().(*net.TCPAddr).IP.IsLoopback() {
		t.Fatal(l.Addr())
	}
}

func TestOpenAPIListsEveryRoute(t *testing.T) {
	var file struct{ Paths map[string]map[string]any }
	must(t, yaml.Unmarshal(openAPI, &file))
	var listed []string
	for path, methods := range file.Paths {
		delete(methods, "parameters")
		for method := range methods {
			listed = append(listed, strings.ToUpper(method)+" "+path)
		}
	}
	slices.Sort(listed)
	if served := slices.Sorted(maps.Keys(open(t, "", Options{}).routes())); !slices.Equal(listed, served) {
		t.Fatalf("listed %q\nserved %q", listed, served)
	}
}

func TestAnswersFitOpenAPI(t *testing.T) {
	var file any
	must(t, yaml.Unmarshal(openAPI, &file))
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("openapi.json", file))
	f := open(t, echoScenario(t, ""), Options{})
	f.ping()
	for name, answer := range map[string]string{
		"Fault":     f.expect("POST /v1/faults", slowConnect, http.StatusCreated),
		"Assertion": f.expect("POST /v1/assertions", "{type: finishes}", http.StatusCreated),
		"Run":       f.expect("GET /v1/verdict", "", http.StatusOK),
		"Event":     f.expect("POST /v1/wait", "{op: connect}", http.StatusOK),
		"Refusal":   f.expect("POST /v1/wait", "", http.StatusBadRequest),
		"Proxy":     strings.Trim(f.expect("GET /v1/proxies", "", http.StatusOK), "[]\n"),
	} {
		schema, err := compiler.Compile("openapi.json#/components/schemas/" + name)
		must(t, err)
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(answer))
		must(t, err)
		must(t, schema.Validate(value))
	}
}
