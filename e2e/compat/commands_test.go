package compat

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// rows returns the lines of a fixture, cut at tabs, without its comments.
func rows(t *testing.T, path string) [][]string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var found [][]string
	for line := range strings.Lines(string(data)) {
		if line[0] != '#' {
			found = append(found, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
		}
	}
	return found
}

var flagLine = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S+)?  `)

// flagsIn lists the flags in a help text, each with = if it takes a value.
func flagsIn(help string) []string {
	var flags []string
	for _, m := range flagLine.FindAllStringSubmatch(help, -1) {
		value := ""
		if m[3] != "" {
			value = "="
		}
		flags = append(flags, m[1]+value, m[2]+value)
	}
	return flags
}

func TestEveryCommandAndFlagIsStillThere(t *testing.T) {
	for _, row := range rows(t, "testdata/commands.txt") {
		command, released := row[0], strings.Fields(row[1])
		help := harness.Exec(t, append(strings.Fields(command)[1:], "--help")...)
		if help.Exit != 0 || !strings.Contains(help.Output, "Usage:\n  "+command) {
			t.Errorf("`%s` is gone:\n%s", command, help.Output)
			continue
		}
		current := flagsIn(help.Output)
		for _, flag := range released {
			if !slices.Contains(current, flag) {
				t.Errorf("`%s` no longer takes %s", command, flag)
			}
		}
	}
}

func TestEveryControlRouteStillAnswers(t *testing.T) {
	server := harness.Serve(t, "servicebus/control-consume")
	for _, row := range rows(t, "testdata/routes.txt") {
		status, method, path, body := row[0], row[1], row[2], strings.Join(row[3:], "")
		request, err := http.NewRequest(method, "http://"+server.Control+path, strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		answer, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if strconv.Itoa(response.StatusCode) != status {
			t.Errorf("%s %s answers %d, not %s: %s", method, path, response.StatusCode, status, answer)
		}
	}
}
