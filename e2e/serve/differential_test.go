package serve

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// Both servers get the same calls. Each binds ports of its own, which stand as
// $0, $1 and $2 in calls and answers. $busy is taken, and $up is the upstream.
type side struct {
	control    string
	real, sign *strings.Replacer
}

func newSide(control, up, busy string, ports []string) side {
	pairs := []string{"$up", up, "$busy", busy, "$0", ports[0], "$1", ports[1], "$2", ports[2]}
	var back []string
	for i := 0; i < len(pairs); i += 2 {
		back = append(back, pairs[i+1], pairs[i])
	}
	return side{control, strings.NewReplacer(pairs...), strings.NewReplacer(back...)}
}

var requestID = regexp.MustCompile(`^[0-9a-v]{20}$`)

func (s side) answer(t *testing.T, r request) string {
	r.body = s.real.Replace(r.body)
	resp, body := send(t, s.control, r)
	resp.Header.Del("Date")
	if id := "X-Toxiproxy-Request-Id"; requestID.MatchString(resp.Header.Get(id)) {
		resp.Header.Set(id, "an id")
	}
	return s.sign.Replace(fmt.Sprintln(resp.StatusCode, resp.Header, body))
}

type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// field is usually one of the good values, and sometimes a bad one. "" leaves it out.
func (d dice) field(key string, good, bad []string) string {
	if d.IntN(12) == 0 {
		good = bad
	}
	if value := d.pick(good...); value != "" {
		return fmt.Sprintf("%q:%s", key, value)
	}
	return ""
}

func (d dice) object(fields ...string) string {
	if d.IntN(25) == 0 {
		return d.pick("", "{", "[]", "null", "7", `"x"`, "{}", "{} trailing", "name: a")
	}
	return "{" + strings.Join(strings.Fields(strings.Join(fields, " ")), ",") + "}"
}

func words(text string) []string { return strings.Split(text, " ") }

func (d dice) proxy() string {
	return d.object(
		d.field("name", words(`"a" "b" "c<&>"`), words(` "" 5`)),
		d.field("listen", words(`"$0" "$1" "$2"`), words(`"$busy" "127.0.0.1" "127.0.0.1:99999" 5`)),
		d.field("upstream", words(`"$up" "$up" "$busy"`), words(` "" true "127.0.0.1"`)),
		d.field("enabled", words(`  true false null`), words(`"yes"`)),
		d.field("toxics", words(" []"), words(`[{"type":"latency"}]`)),
	)
}

func (d dice) toxic() string {
	number, odd := words(` 0 1 500`), words(`"1s" 1.5 null -1`)
	// Attributes on which Toxiproxy crashes are refused on purpose, and tested apart.
	attributes := "{" + strings.Join(strings.Fields(strings.Join([]string{
		d.field("latency", number, odd), d.field("jitter", number, odd), d.field("timeout", number, odd),
		d.field("delay", number, odd), d.field("bytes", number, odd), d.field("rate", number, odd[:3]),
		`"average_size":600`, d.field("size_variation", number, odd[:3]),
	}, " ")), ",") + "}"
	kind := d.field("type", words(`"latency" "bandwidth" "slow_close" "timeout" "reset_peer" "slicer" "limit_data" "noop"`), words(` "Latency" 1`))
	bare := words(` null [] 3`)
	if strings.Contains(kind, "slicer") {
		bare = bare[2:]
	}
	return d.object(kind,
		d.field("name", words(` "x" "y"`), words(`"" 1`)),
		d.field("stream", words(` "upstream" "downstream"`), words(`"UpStream" "" "both"`)),
		d.field("toxicity", words(` 0 0.3 1`), words(`100 -1 "1" null`)),
		d.field("attributes", []string{attributes}, bare),
	)
}

func (d dice) call() request {
	proxy := "/proxies/" + d.pick("a", "a", "a", "b", "c<&>")
	toxic := proxy + "/toxics/" + d.pick("x", "y", "latency_downstream")
	update := d.pick("POST", "PATCH")
	calls := []request{
		{"POST", "/proxies", d.proxy(), ""}, {"POST", "/proxies", d.proxy(), ""},
		{"POST", "/populate", d.pick("["+d.proxy()+"]", "["+d.proxy()+","+d.proxy()+"]", d.pick("[]", d.proxy())), ""},
		{update, proxy, d.proxy(), ""}, {update, proxy, d.pick(`{"enabled":true}`, `{"enabled":false}`), ""},
		{"POST", proxy + "/toxics", d.toxic(), ""}, {"POST", proxy + "/toxics", d.toxic(), ""}, {"POST", proxy + "/toxics", d.toxic(), ""},
		{update, toxic, d.toxic(), ""}, {update, toxic, d.toxic(), ""},
		{"GET", d.pick(proxy, toxic, proxy+"/toxics"), "", ""},
		{"DELETE", d.pick(proxy, toxic, toxic), "", ""},
		{d.pick("POST", "PUT", "GET", "HEAD"), d.pick("/reset", "/reset", "/proxies/", "//proxies", "/nothing", proxy), "", d.pick("", "", "Mozilla/5.0")},
	}
	return calls[d.IntN(len(calls))]
}

// TestSameAnswersAsToxiproxy runs more sequences when SKEWPROXY_SEQUENCES says so.
func TestSameAnswersAsToxiproxy(t *testing.T) {
	t.Parallel()
	sequences, err := strconv.Atoi(os.Getenv("SKEWPROXY_SEQUENCES"))
	if err != nil {
		sequences = 25
	}
	original := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	host := httptest.NewServer(original.Routes())
	defer host.Close()
	defer func() { _ = original.Collection.Clear() }()
	up, busy, ports := echo(t), echo(t), make([]string, 6)
	for i := range ports {
		ports[i] = harness.FreeAddr(t)
	}
	theirs, ours := newSide(host.Listener.Addr().String(), up, busy, ports), newSide(serve(t).Control, up, busy, ports[3:])

	statuses := map[string]int{}
	compare := func(seed int, r request) (inStep bool) {
		want, got := theirs.answer(t, r), ours.answer(t, r)
		if r.path == "/reset" && want[:3] == "500" && got[:3] == "500" {
			return false // how far Toxiproxy got depends on the order of a Go map
		}
		if got != want {
			t.Fatalf("sequence %d: %+v\nToxiproxy: %sskewproxy: %s", seed, r, want, got)
		}
		statuses[want[:3]]++
		return true
	}
	for seed := range sequences {
		d := dice{rand.New(rand.NewPCG(uint64(seed), 0))}
		for range 60 {
			if !compare(seed, d.call()) {
				break
			}
			compare(seed, request{method: http.MethodGet, path: "/proxies"})
		}
		for _, name := range words("a b c<&>") {
			compare(seed, request{method: http.MethodDelete, path: "/proxies/" + name})
		}
	}
	t.Log(statuses)
	for _, status := range words("200 201 204 301 400 403 404 405 409 500") {
		if statuses[status] == 0 {
			t.Errorf("no call drew a %s", status)
		}
	}
}
