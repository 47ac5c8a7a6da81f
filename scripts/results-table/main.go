// Command results-table prints docs/results.md from the folders that scripts/results.sh fills.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/report"
)

const page = `# Results

What each driver in this repository scored on its [suite](certify.md), against the local brokers, on %s (%s/%s, %d cores).
A result belongs to the SDK as its driver configures it. Where an SDK leaves renewing locks or reconnecting to the application, as the
Go ones do, a pass is partly the driver's. Cases in bold are graded must. The count leaves the controls out.

%[5]sscripts/results.sh%[5]s builds the drivers, runs the commands below and writes this page.

| Suite | SDK | Passes | Fails | Not judged | Command |
|---|---|---|---|---|---|
%s`

func main() {
	var rows strings.Builder
	var last time.Time
	for _, dir := range os.Args[1:] {
		r, err := report.Load(filepath.Join(dir, "report.json"))
		command, commandErr := os.ReadFile(filepath.Join(dir, "command"))
		if err := cmp.Or(err, commandErr); err != nil {
			log.Fatal(err)
		}
		if r.Suite == nil || len(r.Runs) == 0 {
			log.Fatalf("%s holds no certification", dir)
		}
		if started := r.Runs[0].Started; started.After(last) {
			last = started
		}
		rows.WriteString(row(r, strings.TrimSpace(string(command))))
	}
	fmt.Printf(page, last.Format(time.DateOnly), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), "`", &rows)
}

func row(r report.Report, command string) string {
	names, cases := map[report.Status][]string{}, 0
	for _, c := range r.Suite.Cases {
		if c.Grade == report.Control {
			continue
		}
		name := path.Base(c.Name)
		if cases++; c.Grade == report.Must && c.Status == report.StatusFail {
			name = "**" + name + "**"
		}
		names[c.Status] = append(names[c.Status], name)
	}
	return fmt.Sprintf("| %s | %s | %d of %d | %s | %s | `%s` |\n", r.Suite.Name, r.SDK(), len(names[report.StatusPass]), cases,
		strings.Join(names[report.StatusFail], ", "), unjudged(names), command)
}

func unjudged(names map[report.Status][]string) string {
	var groups []string
	for _, status := range []report.Status{report.StatusUnsupported, report.StatusInconclusive, report.StatusBroken, report.StatusNotRun} {
		if len(names[status]) > 0 {
			groups = append(groups, string(status)+": "+strings.Join(names[status], ", "))
		}
	}
	return strings.Join(groups, "; ")
}
