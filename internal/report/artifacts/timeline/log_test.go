package timeline

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func logFolder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestLogLinesKeepTheirTimes(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	dir := logFolder(t, map[string]string{
		"client-1.log":   "\x1b[32mready\x1b[39m\r\n\n" + long + "\nlast\x1b[2J\nno time",
		"client-1.times": "1000000000\n1000000000\n2000000000\n3000000000\n",
		"client-0.log":   "an older run has no times\n",
	})
	want := []LogLine{{1, 1, 0, "ready"}, {2, 1, 0, long[:maxText] + "…"}, {3, 1, 0, text("last\x1b[2J")}}
	if lines, total := readLog(dir, 1, 100, nil); !slices.Equal(lines, want) || total != 4 {
		t.Errorf("%d lines: %v", total, lines)
	}
	if lines, _ := readLog(dir, 0, 100, nil); lines != nil {
		t.Errorf("got %v", lines)
	}
}

func TestALongLogKeepsItsEndsAndTheLinesAroundAFinding(t *testing.T) {
	var log, times strings.Builder
	for i := range 10_000 {
		fmt.Fprintln(&log, i)
		fmt.Fprintln(&times, int64(time.Duration(i)*s))
	}
	dir := logFolder(t, map[string]string{"client-0.log": log.String(), "client-0.times": times.String()})
	lines, total := readLog(dir, 0, 100, []time.Duration{5000 * s})
	if len(lines) != 100+2*nearProof || total != 10_000 || lines[0].Text != "0" || lines[len(lines)-1].Text != "9999" || lines[50+nearProof].Text != "5000" {
		t.Errorf("%d of %d lines: %v", len(lines), total, lines)
	}
}

func TestALogThatLinksElsewhereIsNotRead(t *testing.T) {
	dir := logFolder(t, map[string]string{"other": "private\n", "client-0.times": "1\n"})
	if err := os.Symlink("other", filepath.Join(dir, "client-0.log")); err != nil {
		t.Fatal(err)
	}
	if lines, _ := readLog(dir, 0, 100, nil); lines != nil {
		t.Errorf("got %v", lines)
	}
}
