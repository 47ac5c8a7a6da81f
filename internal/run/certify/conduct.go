package certify

import (
	"fmt"

	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/run/driver"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// conduct is what a trace shows of a driver's reports.
type conduct struct {
	// reported holds the digests of the messages that the driver says it published
	// or received, and carried those that the wire showed.
	reported, carried map[string]bool
	open              int // calls
	done              bool
	// closing says that it began to close its SDK, which may take longer than the run waits for it.
	closing bool
}

func readConduct(path string) (conduct, error) {
	c := conduct{reported: map[string]bool{}, carried: map[string]bool{}}
	_, err := trace.Each(path, c.observe)
	return c, err
}

func (c *conduct) observe(e *wire.Event) {
	call := e.Kind == wire.Call
	switch {
	case e.Kind == wire.Done:
		c.done = true
	case call && e.Side == wire.Request:
		c.open++
		c.closing = c.closing || e.Op == wire.Close
	case call && e.Ref != 0:
		c.open--
	}
	for _, item := range e.Items {
		switch {
		case item.Digest == "" || e.Op != wire.Publish && e.Op != wire.Deliver:
		case !call:
			c.carried[item.Digest] = true
		case e.Side == wire.Reply && e.Code == "":
			c.reported[item.Digest] = true
		}
	}
}

// undone says how a lone driver with a count fell short of it, or is "".
func (c conduct) undone(sc *scenario.Scenario) string {
	w, verb := sc.Driver.Workload, "received"
	if w.Role == driver.Produce {
		verb = "published"
	}
	switch {
	case sc.Clients > 1 || w.Count == 0 || sc.Until != nil:
		return ""
	case len(c.reported) < w.Count:
		return fmt.Sprintf("The driver reported %d of %s as %s.", len(c.reported), units.Count(w.Count, "message"), verb)
	case !c.done && (!c.closing || c.open == 0):
		return "The driver never said that it was done."
	}
	return ""
}

// unjoined says why the reports can't be joined to the wire, or is "".
func (c conduct) unjoined() string {
	for digest := range c.reported {
		if len(c.carried) > 0 && !c.carried[digest] {
			return "An id that the driver reported is not the body of any message on the wire. A message's body must be exactly its id."
		}
	}
	return ""
}

// unended says how many calls have no end, or is "".
func (c conduct) unended() string {
	if c.open > 0 {
		return fmt.Sprintf("%s started and never ended.", units.Count(c.open, "call"))
	}
	return ""
}
