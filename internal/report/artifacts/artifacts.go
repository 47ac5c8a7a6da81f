// Package artifacts writes the files of --out.
package artifacts

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
)

// Write saves a report in dir, in every format. The traces that its runs name
// are read from there; a run whose trace can't be read gets no timeline.
func Write(dir string, r report.Report) error {
	if err := r.Save(filepath.Join(dir, "report.json")); err != nil {
		return err
	}
	return Render(dir, r)
}

// Render is Write without report.json.
func Render(dir string, r report.Report) error {
	return errors.Join(
		save(dir, "junit.xml", func(w io.Writer) error { return writeJUnit(w, r) }),
		save(dir, "summary.md", func(w io.Writer) error { return writeSummary(w, r) }),
		save(dir, "report.html", func(w io.Writer) error { return writePage(w, dir, r) }),
	)
}

// WriteComparison saves comparison.json and comparison.md in dir.
func WriteComparison(dir string, c report.Comparison) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return errors.Join(
		save(dir, "comparison.md", func(w io.Writer) error { return writeChanges(w, c) }),
		save(dir, "comparison.json", func(w io.Writer) error {
			encoder := json.NewEncoder(w)
			encoder.SetIndent("", "  ")
			return encoder.Encode(c)
		}),
	)
}

func save(dir, name string, write func(io.Writer) error) error {
	file, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	return errors.Join(write(buffered), buffered.Flush(), file.Close())
}

// story is what the terminal says of a run, without the clients' own output.
func story(run report.Run) string {
	var text strings.Builder
	run.Output = ""
	terminal.New(&text).Run(run)
	return text.String()
}

// symbol tells statuses apart without colour.
func symbol(s report.Status) string {
	switch s {
	case report.StatusPass:
		return "✓"
	case report.StatusFail, report.StatusKnown:
		return "✗"
	case report.StatusFlaky:
		return "~"
	case report.StatusUnsupported, report.StatusNotRun, report.StatusLeftOut:
		return "–"
	case report.StatusInconclusive:
		return "?"
	default:
		return "!"
	}
}
