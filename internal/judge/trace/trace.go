// Package trace stores a run as JSON Lines, and judges a stored run again.
//
// The first line is the header. Each later line is an event, which starts with
// its seq, or a Note. The last line of a whole trace is a Note with the ending.
package trace

import (
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

// Version is the version of the trace format.
const Version = 1

// Header is the first line of a trace.
type Header struct {
	Version int `json:"skewproxy_trace"`
	// Contract is the revision of the event contract that the events follow. A
	// trace with none has its events upgraded as they are read.
	Contract int `json:"contract,omitzero"`
	report.About
}

// Note is a line that is no event. One of its fields is set, apart from Implicit.
type Note struct {
	// Assert adds an assertion, given by the keys that it has in a scenario.
	Assert   map[string]any `json:"assert,omitzero"`
	Implicit bool           `json:"implicit,omitzero"`
	// Retract removes the assertion with this name.
	Retract string `json:"retract,omitzero"`
	// Reset makes every assertion start again.
	Reset bool          `json:"reset,omitzero"`
	End   *judge.Ending `json:"end,omitzero"`
}

// Store keeps a run's events. Only Find may be called concurrently with the others.
type Store interface {
	Event(*wire.Event)
	Note(Note)
	// Find is a report.Finder.
	Find(seqs map[uint64]bool) (map[uint64]report.Brief, error)
	// Err returns the first failure to store something.
	Err() error
	Close() error
}
