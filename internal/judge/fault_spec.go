package judge

import (
	"github.com/skewproxy/skewproxy/faults"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
)

// FaultSpec is a fault as a scenario gives it.
type FaultSpec struct {
	Type     string      `yaml:"type" required:"true" doc:"The kind of fault."`
	Name     string      `yaml:"name" doc:"What reports call it. Left out, its type."`
	Match    match.Match `yaml:"match" doc:"Which operations it fires on. Left out, all that it can."`
	MinFired *int        `yaml:"min_fired" doc:"The run is inconclusive if it fires less often than this. Left out, 1."`

	Settings faults.Fault
}

// Tally returns the fault's entry in a report, with no counts.
func (s FaultSpec) Tally() report.Fault {
	tally := report.Fault{Type: s.Type, Name: s.Name, MinFired: 1}
	if s.MinFired != nil {
		tally.MinFired = *s.MinFired
	}
	return tally
}
