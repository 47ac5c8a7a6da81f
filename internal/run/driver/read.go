package driver

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/skewproxy/skewproxy/wire"
)

// The limits on one driver's output. A driver that passes one is broken.
const (
	MaxReportSize = 64 << 10  // bytes in one report
	MaxReports    = 2_000_000 // reports in a run
	MaxOpenCalls  = 100_000   // calls that have started and not ended
	MaxLog        = 64 << 20  // bytes of other output
)

// reportStart matches the lines that must be valid reports.
var reportStart = regexp.MustCompile(`^\s*\{\s*"event"`)

// Read turns a driver's output into events until it ends, and copies every line
// that is no report to log. emit must set the event's Seq.
//
// After a Broken event the rest of the output is discarded.
func Read(stdout io.Reader, log io.Writer, digest func(...[]byte) string, emit func(*wire.Event)) {
	r := reader{log: log, session: session{digest: digest, emit: emit, open: map[int64]wire.Event{}}}
	if err := r.read(bufio.NewReaderSize(stdout, MaxReportSize)); err != nil {
		emit(&wire.Event{Kind: wire.Broken, Note: err.Error()})
		_, _ = io.Copy(io.Discard, stdout)
	}
}

type reader struct {
	session
	log             io.Writer
	logged, reports int
}

// read returns how the driver broke the contract, or nil at the end of its output.
func (r *reader) read(input *bufio.Reader) error {
	for number, continued := 1, false; ; {
		text, err := input.ReadSlice('\n')
		long := errors.Is(err, bufio.ErrBufferFull)
		var broken error
		switch {
		case long && !continued && reportStart.Match(text):
			broken = fmt.Errorf("the report is over the limit of %d KiB", MaxReportSize>>10)
		case long || continued:
			broken = r.keep(text)
		default:
			broken = r.take(text)
		}
		if broken != nil {
			return fmt.Errorf("line %d of its output: %w", number, broken)
		}
		if err != nil && !long {
			return nil
		}
		if continued = long; !long {
			number++
		}
	}
}

// take handles a whole line.
func (r *reader) take(text []byte) error {
	l, err := parse(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err == nil && l == nil {
		return r.keep(text)
	}
	if r.reports++; r.reports > MaxReports {
		return fmt.Errorf("it flooded its output, past the limit of %d reports", MaxReports)
	}
	if err == nil {
		err = r.apply(l)
	}
	if err != nil {
		_ = r.keep(text) // for the driver's author; the first error is the one to tell
	}
	return err
}

func (r *reader) keep(text []byte) error {
	if r.logged += len(text); r.logged > MaxLog {
		return fmt.Errorf("it flooded its output, past the limit of %d MiB of log", MaxLog>>20)
	}
	_, _ = r.log.Write(text) // the log's owner reports its failures
	return nil
}
