package artifacts

import (
	"crypto/sha256"
	_ "embed" // the page's parts
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/artifacts/timeline"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

// The most events that one timeline draws, and that the page's timelines share.
const (
	maxEventsOfRun  = 2000
	maxEventsOfPage = 60_000
)

// maxAccounts is how many entities the page lists for a run.
const maxAccounts = 50

var (
	//go:embed page/page.html
	pageSource string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/page.js
	pageScript string
)

// page is what the template shows.
type page struct {
	report.Report
	Policy string
	Style  template.CSS
	Script template.JS
	// Opened is the run that is open at first, or -1.
	Opened int
	// Timed says that some run has a recovery time.
	Timed bool
	dir   string
}

// pageRun is a run in its place on the page.
type pageRun struct {
	report.Run
	Index int
	Case  report.CaseResult
}

func writePage(w io.Writer, dir string, r report.Report) error {
	layout, err := template.New("page").Funcs(template.FuncMap{
		"text":          func(v any) string { return terminal.Text(fmt.Sprint(v)) },
		"symbol":        func(status any) string { return symbol(report.Status(fmt.Sprint(status))) },
		"status":        func(run report.Run) report.Status { status, _ := run.Status(); return status },
		"upper":         func(v assertions.Verdict) string { return strings.ToUpper(string(v)) },
		"seconds":       units.Seconds,
		"firstAccounts": func(all []report.Account) []report.Account { return all[:min(len(all), maxAccounts)] },
		"count":         units.Count[int],
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	hash := sha256.Sum256([]byte(pageScript))
	p := page{
		Report: r, Style: template.CSS(pageStyle), Script: template.JS(pageScript), dir: dir,
		Policy: "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'",
		Timed:  slices.ContainsFunc(r.Runs, func(run report.Run) bool { return run.Recovered() != nil }),
		Opened: slices.IndexFunc(r.Runs, func(run report.Run) bool { return len(r.Runs) == 1 || run.Failure() != nil }),
	}
	return layout.Execute(w, p)
}

// Sections lists the runs in the order of the matrix.
func (p page) Sections() (runs []pageRun) {
	for _, row := range p.Rows() {
		for _, i := range row.Runs {
			runs = append(runs, pageRun{p.Runs[i], i, row.CaseResult})
		}
	}
	return runs
}

// Timeline returns nil for a run without a readable trace. The template calls it
// as it goes, so that only one is in memory.
func (p page) Timeline(run report.Run) *timeline.Timeline {
	if run.Trace == "" {
		return nil
	}
	t, err := timeline.Read(filepath.Join(p.dir, filepath.FromSlash(run.Trace)), run, min(maxEventsOfRun, maxEventsOfPage/len(p.Runs)))
	if err != nil {
		return nil
	}
	return t
}
