package judge

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// lapse is a part of the run in which skewproxy did not run, or a broker was slow or
// did not answer. A client is not failed for what happened across one.
type lapse struct {
	from, to uint64 // by Seq
	start    time.Duration
	proxy    string
	// brief says that it is too short to have cost a client more than a lock.
	brief bool
	why   string
}

const (
	unended = math.MaxUint64
	// briefGap is below any common timeout. A lock may have had less than that left.
	briefGap = 3 * time.Second
	// slowReply is how long a broker must take over one request for that to count.
	slowReply = 3 * time.Second
	// maxLapses bounds the list. Later ones are merged into the last.
	maxLapses = 1000
)

func (p *Panel) noteLapse(e *wire.Event) {
	l := lapse{from: e.Seq, to: e.Seq, start: e.At - e.Wait, proxy: e.Proxy}
	if e.Kind == wire.Gap {
		l.brief = e.Wait < briefGap
		l.why = fmt.Sprintf("skewproxy itself did not run for %s, from %s on, which may have caused this. Run it again on a machine that is less busy.",
			units.Seconds(e.Wait), units.Seconds(l.start))
	} else {
		l.from, l.to = e.Ref, unended
		l.why = fmt.Sprintf("The broker behind %s stopped answering at %s, so the client can't be judged. Check that it is up, and that it speaks this protocol.",
			e.Proxy, units.Seconds(l.start))
	}
	p.addLapse(l, e.Seq)
}

func (p *Panel) addLapse(l lapse, seq uint64) {
	if len(p.lapses) < maxLapses {
		p.lapses = append(p.lapses, l)
	} else if last := &p.lapses[maxLapses-1]; last.to != unended {
		last.to = seq
	}
}

// noteSlowReply notes a broker that took seconds over a renewal, a claim or a settlement, with no fault in the way.
func (p *Panel) noteSlowReply(e *wire.Event) {
	r := e.Origin
	if r == nil || e.Forged || r.Op != wire.Renew && r.Op != wire.Claim && r.Op != wire.Settle || e.At-r.At-r.Wait < slowReply || p.tracker.Disturbed(e.Conn) {
		return
	}
	why := fmt.Sprintf("The broker took %s to answer at %s, which may have caused this. Run it again when that broker is less busy.", units.Seconds(e.At-r.At), units.Seconds(r.At))
	p.addLapse(lapse{from: r.Seq, to: e.Seq, start: r.At, proxy: e.Proxy, brief: true, why: why}, e.Seq)
}

// heard ends the silence of a broker that says something.
func (p *Panel) heard(e *wire.Event) {
	if len(p.lapses) == 0 || e.Side != wire.Reply || e.Forged || e.Op == wire.Close {
		return
	}
	for i := range p.lapses {
		if l := &p.lapses[i]; l.to == unended && l.proxy == e.Proxy {
			l.to = e.Seq
		}
	}
}

// excuse leaves out the findings that a lapse touches. A failure with none left is inconclusive.
func (p *Panel) excuse(result assertions.Result, kind assertions.Type) assertions.Result {
	if result.Verdict != assertions.Fail || len(p.lapses) == 0 {
		return result
	}
	var why string
	timed := kind.Needs&(wire.Locks|wire.Leases|wire.Ownership|wire.Redeliveries|wire.Throttles) != 0
	result.Findings = slices.DeleteFunc(slices.Clone(result.Findings), func(f assertions.Finding) bool {
		i := slices.IndexFunc(p.lapses, func(l lapse) bool { return (timed || !l.brief) && l.touches(f) })
		if i >= 0 {
			why = p.lapses[i].why
		}
		return i >= 0
	})
	if len(result.Findings) == 0 && why != "" {
		return assertions.Result{Verdict: assertions.Inconclusive, Reason: why}
	}
	return result
}

// touches reports whether the lapse falls between a finding's first event and its last event or mark.
func (l lapse) touches(f assertions.Finding) bool {
	if len(f.Events) == 0 {
		return true
	}
	later := slices.Max(f.Events) >= l.from || slices.ContainsFunc(f.Marks, func(m assertions.Mark) bool { return m.At > l.start })
	return later && slices.Min(f.Events) <= l.to
}
