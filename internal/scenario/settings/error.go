package settings

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Error is a mistake at one place in a document.
type Error struct {
	File         string
	Line, Column int
	Path         string // such as faults[0].by
	Cause        string
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += fmt.Sprintf(":%d", e.Line)
	}
	if e.Column > 0 {
		place += fmt.Sprintf(":%d", e.Column)
	}
	var parts []string
	for _, part := range []string{strings.TrimPrefix(place, ":"), e.Path, e.Cause} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ": ")
}

// Value is a part of a document, with the path that leads to it. A settings
// field of this type is kept as it is, to be decoded later.
type Value struct {
	Node *yaml.Node // nil when absent
	Path string
}

// Errorf returns an *Error placed at v.
func (v Value) Errorf(format string, args ...any) error {
	e := &Error{Path: v.Path, Cause: fmt.Sprintf(format, args...)}
	if v.Node != nil {
		e.Line, e.Column = v.Node.Line, v.Node.Column
	}
	return e
}

// At returns the value at a dotted path of keys below v. Where the path leads
// nowhere, its position is that of the last value on the way.
func (v Value) At(path string) Value {
	for key := range strings.SplitSeq(path, ".") {
		next, ok := v.Get(key)
		if !ok {
			next = Value{v.Node, v.child(key)}
		}
		v = next
	}
	return v
}

// Blame places an error from a Validate method: at its key, when it starts with one.
func (v Value) Blame(err error) error {
	if key, cause, ok := strings.Cut(err.Error(), ": "); ok && !strings.ContainsAny(key, ` "`) {
		return v.At(key).Errorf("%s", cause)
	}
	return v.Errorf("%s", err)
}

// Suggest words the cure for a name that is not among the choices.
func Suggest(name string, choices []string) string {
	best, least := "", len(name)/3+2
	for _, choice := range choices {
		d := distance(fold(name), fold(choice))
		if len(name) > 3 && strings.Contains(fold(choice), fold(name)) {
			d = min(d, 2)
		}
		if d < least {
			best, least = choice, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(choices) == 0:
		return "there are none"
	case len(choices) > 30:
		return "`skewproxy list` shows the choices"
	default:
		return "use one of " + strings.Join(choices, ", ")
	}
}

// Choose returns the choice that name means, whatever its case or kind of dash.
func Choose(name string, choices []string) (string, bool) {
	for _, choice := range choices {
		if fold(choice) == fold(name) {
			return choice, true
		}
	}
	return "", false
}

func fold(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
}

// distance counts the edits that turn a into b.
func distance(a, b string) int {
	if len(a) > 2*len(b)+8 {
		return len(a)
	}
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
