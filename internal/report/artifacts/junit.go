package artifacts

import (
	"encoding/xml"
	"fmt"
	"io"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/report/terminal"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// writeJUnit writes a test case for each row. An inconclusive one is an error,
// since CI pages show a skip as green.
func writeJUnit(w io.Writer, r report.Report) error {
	suite := junitSuite{Name: terminal.Text(r.Title())}
	var total time.Duration
	for _, row := range r.Rows() {
		var took time.Duration
		var stories string
		for _, i := range row.Runs {
			took += r.Runs[i].Duration
			stories += story(r.Runs[i])
		}
		suite.add(row, junitCase{Name: terminal.Text(row.Name), Class: "skewproxy", Time: seconds(took)}, stories)
		total += took
	}
	suite.Time = seconds(total)
	document, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, document)
	}
	return err
}

func (s *junitSuite) add(row report.Row, c junitCase, stories string) {
	problem := &junitProblem{Message: terminal.Text(string(row.Status) + ": " + row.Detail), Text: stories}
	switch {
	case row.Status == report.StatusPass:
		c.Output = stories
	case row.Verdict() == assertions.Fail:
		c.Failure = problem
		s.Failures++
	case row.Verdict() == assertions.Pass || row.Status == report.StatusUnsupported:
		c.Skipped = problem
		s.Skipped++
	default:
		c.Error = problem
		s.Errors++
	}
	s.Tests++
	s.Cases = append(s.Cases, c)
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }
