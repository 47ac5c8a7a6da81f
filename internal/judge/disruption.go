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

// disruption is a period in which skewproxy did not run, or a broker was slow or did not answer. A
// finding that overlaps one is dropped, since the client may not be at fault.
type disruption struct {
	from, to uint64 // by Seq
	start    time.Duration
	proxy    string
	// brief says that it is too short to trigger a timeout, though a lock may have lapsed in it.
	brief bool
	why   string
}

const (
	ongoing = math.MaxUint64
	// briefGap is shorter than any common timeout.
	briefGap = 3 * time.Second
	// slowReply is how long a broker must take over one request for that to count.
	slowReply = 3 * time.Second
	// maxDisruptions bounds the list. Later ones are merged into the last.
	maxDisruptions = 1000
)

func (p *Panel) noteDisruption(e *wire.Event) {
	d := disruption{from: e.Seq, to: e.Seq, start: e.At - e.Wait, proxy: e.Proxy}
	if e.Kind == wire.Gap {
		d.brief = e.Wait < briefGap
		d.why = fmt.Sprintf("skewproxy itself did not run for %s, from %s on, which may have caused this. Run it again on a machine that is less busy.",
			units.Seconds(e.Wait), units.Seconds(d.start))
	} else {
		d.from, d.to = e.Ref, ongoing
		d.why = fmt.Sprintf("The broker behind %s stopped answering at %s, so the client can't be judged. Check that it is up, and that it speaks this protocol.",
			e.Proxy, units.Seconds(d.start))
	}
	p.addDisruption(d, e.Seq)
}

func (p *Panel) addDisruption(d disruption, seq uint64) {
	if len(p.disruptions) < maxDisruptions {
		p.disruptions = append(p.disruptions, d)
	} else if last := &p.disruptions[maxDisruptions-1]; last.to != ongoing {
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
	p.addDisruption(disruption{from: r.Seq, to: e.Seq, start: r.At, proxy: e.Proxy, brief: true, why: why}, e.Seq)
}

// noteBrokerReply ends the ongoing disruptions of a broker that answers again.
func (p *Panel) noteBrokerReply(e *wire.Event) {
	if len(p.disruptions) == 0 || e.Side != wire.Reply || e.Forged || e.Op == wire.Close {
		return
	}
	for i := range p.disruptions {
		if d := &p.disruptions[i]; d.to == ongoing && d.proxy == e.Proxy {
			d.to = e.Seq
		}
	}
}

// dropDisrupted removes the findings that overlap a disruption. A failure with no finding left is
// inconclusive.
func (p *Panel) dropDisrupted(result assertions.Result, kind assertions.Type) assertions.Result {
	if result.Verdict != assertions.Fail || len(p.disruptions) == 0 {
		return result
	}
	var why string
	timed := kind.Needs&(wire.Locks|wire.Leases|wire.Ownership|wire.Redeliveries|wire.Throttles) != 0
	result.Findings = slices.DeleteFunc(slices.Clone(result.Findings), func(f assertions.Finding) bool {
		i := slices.IndexFunc(p.disruptions, func(d disruption) bool { return (timed || !d.brief) && d.overlaps(f) })
		if i >= 0 {
			why = p.disruptions[i].why
		}
		return i >= 0
	})
	if len(result.Findings) == 0 && why != "" {
		return assertions.Result{Verdict: assertions.Inconclusive, Reason: why}
	}
	return result
}

// overlaps reports whether the disruption falls between a finding's first event and its last event
// or mark.
func (d disruption) overlaps(f assertions.Finding) bool {
	if len(f.Events) == 0 {
		return true
	}
	later := slices.Max(f.Events) >= d.from || slices.ContainsFunc(f.Marks, func(m assertions.Mark) bool { return m.At > d.start })
	return later && slices.Min(f.Events) <= d.to
}
