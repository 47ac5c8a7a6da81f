// Package compat proves that files stored by released versions still open whole.
// The files under testdata are never changed.
package compat

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	reportV1 = "testdata/v1/report.json"
	traceV1  = "testdata/v1/001-scenario-yaml/trace.jsonl"
)

func TestAVersion1Scenario(t *testing.T) {
	s, err := scenario.Load("testdata/v1/scenario.yaml", scenario.Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	if s.Entity != "orders" || s.Duration != 20*time.Second || len(s.Faults) != 5 || s.Faults[1].Name != "slow-token" ||
		*s.Faults[2].Match.Every != 3 || len(s.Assertions) != 3 || len(s.DriverAssertions) != 1 || s.Driver.Workload.Handler != 6*time.Second {
		t.Errorf("it now means %+v", s)
	}
}

// keeps reports whether everything in stored is in read, which may have more.
func keeps(read, stored any) bool {
	switch stored := stored.(type) {
	case map[string]any:
		keys, _ := read.(map[string]any)
		for key, value := range stored {
			if !keeps(keys[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := read.([]any)
		return slices.EqualFunc(items, stored, keeps)
	default:
		return read == stored
	}
}

func requireWhole(t *testing.T, read any, stored []byte) {
	t.Helper()
	written, _ := json.Marshal(read)
	var got, want any
	if json.Unmarshal(written, &got) != nil || json.Unmarshal(stored, &want) != nil || !keeps(got, want) {
		t.Errorf("stored: %s\nread as: %s", stored, written)
	}
}

func loadWhole(t *testing.T, path string) report.Report {
	t.Helper()
	r, err := report.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	stored, _ := os.ReadFile(path)
	requireWhole(t, r, stored)
	return r
}

// readWhole requires that every event of a trace keeps its fields, and returns how many there are.
func readWhole(t *testing.T, path string) (count int) {
	t.Helper()
	stored, _ := os.ReadFile(path)
	events := slices.DeleteFunc(bytes.Split(stored, []byte("\n")), func(line []byte) bool { return !bytes.HasPrefix(line, []byte(`{"seq"`)) })
	_, err := trace.Each(path, func(e *wire.Event) {
		requireWhole(t, e, events[e.Seq-1])
		count++
	})
	if err != nil || count != len(events) {
		t.Fatalf("read %d of %d events: %v", count, len(events), err)
	}
	return count
}

// unpack returns a folder with the files of an archive in testdata/v1.
func unpack(t *testing.T, name string) string {
	archive, err := zip.OpenReader("testdata/v1/" + name)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	dir := t.TempDir()
	if err := os.CopyFS(dir, archive); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAVersion1Report(t *testing.T) { loadWhole(t, reportV1) }

func TestAVersion1Trace(t *testing.T) {
	events := readWhole(t, traceV1)
	run, err := trace.Check(traceV1)
	if err != nil || run.Verdict != "fail" || run.Seed != 7 || int(run.Events) != events || len(run.Faults) != 5 {
		t.Fatalf("it is now judged %+v, %v", run, err)
	}
	if a := run.Assertions[0]; a.Type != "lock-renewal" || len(a.Findings) != 1 || a.Findings[0].Cause != "skewed-clock" {
		t.Errorf("lock-renewal now says %+v", a)
	}
}
