package trace

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/skewproxy/skewproxy/internal/judge/contract"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

// The limits of a line. A short item takes a hundred times its length in memory,
// so objects and values are counted before any is decoded.
const (
	MaxLine    = 256 << 20
	maxNote    = 8 << 20 // a header or a note
	maxObjects = 1 << 20
	maxValues  = 16 << 20
)

var errNotATrace = errors.New("this is not a skewproxy trace; give a trace.jsonl from a run's --out folder")

var eventStart = []byte(`{"seq":`)

// Reader streams a trace. A last line that was cut off is left out.
type Reader struct {
	Header   Header
	lines    *bufio.Scanner
	number   int
	whole    bool // the current line had its newline
	event    wire.Event
	upgrader contract.Upgrader
}

// NewReader reads a trace's header.
func NewReader(input io.Reader) (*Reader, error) {
	r := &Reader{lines: bufio.NewScanner(input)}
	r.lines.Buffer(make([]byte, 64<<10), MaxLine)
	r.lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		if r.Header.Version == 0 && (len(line) > maxNote || n == 0 && len(data) > maxNote) {
			return 0, nil, errNotATrace
		}
		r.whole = n > 0 && data[n-1] == '\n'
		return n, line, err
	})
	line, err := r.line()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if json.Unmarshal(bytes.TrimPrefix(line, []byte("\ufeff")), &r.Header) != nil || r.Header.Version == 0 {
		return nil, errNotATrace
	}
	if r.Header.Version != Version {
		return nil, fmt.Errorf("this trace has version %d, and this skewproxy reads version %d; upgrade it", r.Header.Version, Version)
	}
	return r, nil
}

// Next returns the next event or note, or io.EOF. The event is valid until the next call.
func (r *Reader) Next() (*wire.Event, *Note, error) {
	line, err := r.line()
	if err != nil {
		return nil, nil, err
	}
	if !bytes.HasPrefix(line, eventStart) && len(line) <= maxNote {
		if note := new(Note); json.Unmarshal(line, note) == nil && (note.Assert != nil || note.Retract != "" || note.Reset || note.End != nil) {
			if r.Header.Contract == 0 {
				contract.UpgradeAssertion(note.Assert)
			}
			return nil, note, nil
		}
	}
	return r.decode(line)
}

func (r *Reader) decode(line []byte) (*wire.Event, *Note, error) {
	objects := bytes.Count(line, []byte("{"))
	if objects > maxObjects || len(line) > maxValues && bytes.Count(line, []byte(",")) > maxValues {
		return nil, nil, r.errorf("it is over the limit of %d items or %d values in one event", maxObjects, maxValues)
	}
	r.event = wire.Event{}
	if objects > 1 {
		r.event.Items = make([]wire.Item, 0, objects-1)
	}
	err := json.Unmarshal(line, &r.event)
	if len(r.event.Items) == 0 {
		r.event.Items = nil
	}
	switch {
	case err == nil && r.event.Seq > 0:
		if r.Header.Contract == 0 {
			r.upgrader.Upgrade(&r.event)
		}
		return &r.event, nil, nil
	case !r.whole:
		return nil, nil, io.EOF
	case err == nil:
		err = errors.New("it is neither an event nor a note")
	}
	return nil, nil, r.errorf("%w", err)
}

func (r *Reader) line() ([]byte, error) {
	for r.lines.Scan() {
		r.number++
		if line := bytes.TrimSpace(r.lines.Bytes()); len(line) > 0 {
			return line, nil
		}
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is over the limit of 256 MiB", r.number+1)
	case err != nil:
		return nil, err
	}
	return nil, io.EOF
}

func (r *Reader) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", r.number, fmt.Errorf(format, args...))
}

// Each calls visit with every event of a trace file, and returns its header.
func Each(path string, visit func(*wire.Event)) (header Header, err error) {
	err = read(path, func(r *Reader) error {
		for header = r.Header; ; {
			e, _, err := r.Next()
			if err != nil {
				return err
			}
			if e != nil {
				visit(e)
			}
		}
	})
	return header, err
}

// find picks events from a trace file, and decodes no other.
func find(path string, seqs map[uint64]bool) (map[uint64]report.Brief, error) {
	found := map[uint64]report.Brief{}
	return found, read(path, func(r *Reader) error {
		for len(found) < len(seqs) {
			line, err := r.line()
			if err != nil {
				return err
			}
			digits, _, _ := bytes.Cut(bytes.TrimPrefix(line, eventStart), []byte(","))
			if seq, err := strconv.ParseUint(string(bytes.TrimSpace(digits)), 10, 64); err == nil && seqs[seq] {
				e, _, err := r.decode(line)
				if err != nil {
					return err
				}
				var brief report.Brief
				brief.Set(e)
				found[seq] = brief
			}
		}
		return nil
	})
}

// read opens a trace file for use, which may end with io.EOF.
func read(path string, use func(*Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	r, err := NewReader(file)
	if err == nil {
		err = use(r)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
