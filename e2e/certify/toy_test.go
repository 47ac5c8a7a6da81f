package certify

import (
	"encoding/json"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// full asks for the forms that take minutes.
var full = os.Getenv("SKEWPROXY_FULL") != ""

type object = map[string]any

var toy = []string{"node", harness.Path("e2e", "certify", "testdata", "driver.js")}

// hangUpServer accepts connections and closes them.
func hangUpServer(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = conn.Close()
		}
	}()
	return l.Addr().String()
}

func writeJSON(t *testing.T, path string, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err == nil {
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, elem ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elem...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// toySuite writes a suite with a case for each act of the toy driver, named after it.
func toySuite(t *testing.T, acts ...string) string {
	t.Helper()
	dir, upstream := t.TempDir(), hangUpServer(t)
	write := func(name string, options object) {
		writeJSON(t, filepath.Join(dir, name), object{
			"proxies": object{"p": object{"protocol": "tcp", "upstream": upstream}}, "fail_fast": name == "hang.json",
			"driver": object{"workload": object{"options": options}, "assertions": object{"type": "call-returns", "after": "1s"}},
		})
	}
	write("control.json", nil)
	var cases []object
	for _, act := range acts {
		write(act+".json", object{"act": act, "marker": filepath.Join(dir, "marker")})
		cases = append(cases, object{"scenario": act + ".json", "name": act, "grade": "must"})
	}
	return writeJSON(t, filepath.Join(dir, "toy.json"), object{"controls": "control.json", "cases": cases})
}

func certify(t *testing.T, suite string, driver []string, flags ...string) harness.Result {
	t.Helper()
	return harness.Judge(t, "certify", slices.Concat([]string{suite}, flags, []string{"--"}, driver)...)
}

type outcome struct{ Name, Status, Detail string }

// outcomes reads the cases of the report in dir.
func outcomes(t *testing.T, dir string) map[string]outcome {
	t.Helper()
	var r struct{ Suite struct{ Cases []outcome } }
	if err := json.Unmarshal([]byte(readFile(t, dir, "report.json")), &r); err != nil {
		t.Fatal(err)
	}
	byName := map[string]outcome{}
	for _, c := range r.Suite.Cases {
		byName[c.Name] = c
	}
	return byName
}

// wantCases takes "status: words of the detail" for each case.
func wantCases(t *testing.T, r harness.Result, want map[string]string) {
	t.Helper()
	got := outcomes(t, r.Dir)
	for _, name := range slices.Sorted(maps.Keys(want)) {
		status, words, _ := strings.Cut(want[name], ": ")
		if got[name].Status != status || !strings.Contains(got[name].Detail, words) {
			t.Errorf("%s is %+v, want %s\n%s", name, got[name], want[name], r.Output)
		}
	}
}

func says(t *testing.T, r harness.Result, exit int, words ...string) {
	t.Helper()
	r.Exits(t, exit)
	for _, word := range words {
		if !strings.Contains(r.Output, word) {
			t.Errorf("the output lacks %q\n%s", word, r.Output)
		}
	}
}
