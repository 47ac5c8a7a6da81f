package driver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// line is one report. Keys that it does not have are ignored.
type line struct {
	Event   string  `json:"event"`
	SDK     string  `json:"sdk"`
	Version string  `json:"version"`
	Call    *int64  `json:"call"`
	Op      string  `json:"op"`
	Name    string  `json:"name"`
	ID      string  `json:"id"`
	WaitMS  float64 `json:"wait_ms"`
	Outcome string  `json:"outcome"`
	Error   string  `json:"error"`
	Reason  string  `json:"reason"`
	// Settings is read leniently, since drivers could put anything under this key before it had a meaning.
	Settings any `json:"settings"`
}

var events = []string{"ready", "start", "end", "received", "error", "unsupported", "done"}

// parse returns nil for a line of log, which may be JSON too: structured loggers
// put their own words under "event".
func parse(text []byte) (*line, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, nil
	}
	var l line
	var mistyped *json.UnmarshalTypeError
	switch err := json.Unmarshal(text, &l); {
	case err != nil && !errors.As(err, &mistyped) && reportStart.Match(text):
		return nil, errors.New("the report is not valid JSON")
	case !slices.Contains(events, l.Event):
		return nil, nil
	case mistyped != nil:
		return nil, fmt.Errorf("%q has the wrong type in %s", mistyped.Field, l.Event)
	}
	return &l, nil
}

// session holds a driver to the order of its reports.
type session struct {
	digest func(...[]byte) string
	emit   func(*wire.Event)
	ready  bool
	open   map[int64]wire.Event // the end of each open call, but for its outcome
}

func (s *session) apply(l *line) error {
	switch {
	case l.Event == "unsupported":
		s.emit(&wire.Event{Kind: wire.Unsupported, Note: redact(l.Reason)})
	case l.Event == "ready":
		return s.announce(l)
	case !s.ready:
		return fmt.Errorf("%s came before ready", l.Event)
	case l.Event == "start":
		return s.start(l)
	case l.Event == "end":
		return s.end(l)
	case l.Event == "done":
		s.emit(&wire.Event{Kind: wire.Done})
	default:
		return s.unasked(l)
	}
	return nil
}

func (s *session) announce(l *line) error {
	if s.ready {
		return errors.New("ready came twice")
	}
	if l.SDK == "" || l.Version == "" {
		return errors.New(`ready needs "sdk" and "version"`)
	}
	s.ready = true
	version := clip(l.Version, maxName)
	s.emit(&wire.Event{Kind: wire.Ready, Native: clip(l.SDK, maxName), Version: version, Code: version, Settings: changedSettings(l.Settings)})
	return nil
}

// maxSettings is how many of a driver's settings a report shows.
const maxSettings = 32

// changedSettings returns the settings that a driver says it changed, fit for a report.
func changedSettings(reported any) map[string]string {
	object, _ := reported.(map[string]any)
	if len(object) == 0 {
		return nil
	}
	settings := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(object))[:min(len(object), maxSettings)] {
		settings[clip(name, maxName)] = redact(fmt.Sprint(object[name]))
	}
	return settings
}

func (s *session) start(l *line) error {
	if l.Call == nil {
		return errors.New(`start needs "call"`)
	}
	if _, open := s.open[*l.Call]; open {
		return fmt.Errorf("call %d started twice", *l.Call)
	}
	if len(s.open) >= MaxOpenCalls {
		return fmt.Errorf("it is past the limit of %d open calls", MaxOpenCalls)
	}
	op, err := parseOp(l.Op)
	if err != nil {
		return err
	}
	e := wire.Event{Kind: wire.Call, Side: wire.Request, Op: op, Native: clip(l.Name, maxName), Items: s.items(l.ID)}
	end := e
	e.Wait = time.Duration(min(max(l.WaitMS, 0)*float64(time.Millisecond), float64(wire.Forever/2)))
	s.emit(&e)
	end.Side, end.Ref = wire.Reply, e.Seq
	s.open[*l.Call] = end
	return nil
}

func (s *session) end(l *line) error {
	if l.Call == nil {
		return errors.New(`end needs "call"`)
	}
	e, open := s.open[*l.Call]
	if !open {
		return fmt.Errorf("call %d ended, but was not open", *l.Call)
	}
	switch l.Outcome {
	case "ok":
	case "failed", "unknown":
		e.Code, e.Note = l.Outcome, redact(l.Error)
	default:
		return errors.New(`"outcome" must be ok, failed or unknown`)
	}
	delete(s.open, *l.Call)
	s.emit(&e)
	return nil
}

// unasked handles what the SDK told its caller outside any call.
func (s *session) unasked(l *line) (err error) {
	e := wire.Event{Kind: wire.Call, Side: wire.Reply, Op: wire.Deliver, Items: s.items(l.ID)}
	if l.Event == "error" {
		if e.Op, err = parseOp(l.Op); err != nil {
			return err
		}
		e.Code, e.Note = "failed", redact(l.Error)
	}
	s.emit(&e)
	return nil
}

// items returns the item for a message. An id is its body, so only one of the
// form that skewproxy asks for is recorded.
func (s *session) items(id string) []wire.Item {
	if id == "" {
		return nil
	}
	item := wire.Item{Digest: s.digest([]byte(id))}
	if plainID.MatchString(id) {
		item.Message = id
	}
	return []wire.Item{item}
}

func parseOp(name string) (op wire.Op, err error) {
	if name != "" && op.UnmarshalText([]byte(name)) != nil {
		return op, fmt.Errorf(`"op" must be one of %s or other`, strings.Join(op.Choices(), ", "))
	}
	return op, nil
}
