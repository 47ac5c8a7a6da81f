// Package judge gives a run's events to its assertions, and makes one verdict of
// their results. A live run and a trace that is judged again both use it.
package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/judge/account"
	"github.com/skewproxy/skewproxy/internal/judge/contract"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

// Panel holds the assertions of one run. The zero Panel is ready. It is not safe for concurrent use.
type Panel struct {
	entries []*entry
	tracker contract.Tracker
	account account.Account
	// disruptions are the periods in which skewproxy or a broker, and not the client, caused
	// trouble.
	disruptions []disruption
	// declarations holds the Declared events, to replay to a judge that is added later.
	declarations []wire.Event

	events     uint64
	traffic    bool
	undecoded  string // why some traffic was not decoded, or ""
	proxyError string // why skewproxy itself ended a connection
	stopped    bool
	end        time.Duration
	driver     *report.Driver
	clocks     []report.Clock
}

// entry is an assertion in a run.
type entry struct {
	Spec
	judge assertions.Judge
	// final is the fixed result of a judge that receives no more events, or nil.
	final *assertions.Result
}

// Add starts an assertion. One with no name is named after its type, with a number if that name is
// taken.
func (p *Panel) Add(spec Spec) (name string, err error) {
	spec.Name, err = UniqueName(spec.Name, spec.Type, func(name string) bool { return p.find(name) >= 0 })
	if err != nil {
		return "", err
	}
	s := &entry{Spec: spec}
	p.start(s)
	p.entries = append(p.entries, s)
	return spec.Name, nil
}

// UniqueName returns the name asked for, or else the first of kind, kind-2,
// kind-3 that is not taken.
func UniqueName(asked, kind string, taken func(string) bool) (string, error) {
	if asked != "" {
		if taken(asked) {
			return "", fmt.Errorf("name: %q is taken; choose another", asked)
		}
		return asked, nil
	}
	name := kind
	for n := 2; taken(name); n++ {
		name = fmt.Sprintf("%s-%d", kind, n)
	}
	return name, nil
}

// Remove forgets an assertion, and reports whether it was there.
func (p *Panel) Remove(name string) bool {
	i := p.find(name)
	if i >= 0 {
		p.entries = slices.Delete(p.entries, i, i+1)
	}
	return i >= 0
}

// Reset makes every judge forget what it has seen.
func (p *Panel) Reset() {
	*p = Panel{entries: p.entries, tracker: p.tracker, declarations: p.declarations, events: p.events, clocks: p.clocks}
	for _, s := range p.entries {
		p.start(s)
	}
}

// Specs lists the assertions.
func (p *Panel) Specs() []Spec {
	specs := make([]Spec, len(p.entries))
	for i, s := range p.entries {
		specs[i] = s.Spec
	}
	return specs
}

func (p *Panel) find(name string) int {
	return slices.IndexFunc(p.entries, func(s *entry) bool { return s.Name == name })
}

func (p *Panel) start(s *entry) {
	if lenient, ok := s.Settings.(interface{ Imply() }); ok && s.Implicit {
		lenient.Imply()
	}
	s.judge, s.final = s.Settings.Start(), nil
	for i := range p.declarations {
		s.judge.Observe(&p.declarations[i])
	}
	if p.undecoded != "" {
		s.finalizeIfNeedsDecoding(0, p.undecoded)
	}
}

// Observe gives e to every judge whose result is not final.
func (p *Panel) Observe(e *wire.Event) {
	p.events++
	p.tracker.Follow(e)
	if p.stopped && e.Kind != wire.Verified { // the user's own check runs once the clients have stopped
		return
	}
	p.account.Observe(e)
	for _, s := range p.entries {
		if s.final == nil && s.concerns(e) {
			s.judge.Observe(s.narrow(e))
		}
	}
	if e.Kind == wire.Traffic {
		p.traffic = true
		p.noteBrokerReply(e)
		p.noteSlowReply(e)
		return
	}
	p.note(e)
}

func (p *Panel) note(e *wire.Event) {
	switch e.Kind {
	case wire.Declared:
		p.declarations = append(p.declarations, *e)
	case wire.Clock:
		p.clocks = slices.DeleteFunc(p.clocks, func(c report.Clock) bool { return c.Proxy == e.Proxy })
		p.clocks = append(p.clocks, report.Clock{Proxy: e.Proxy, Ahead: e.Ahead, Within: e.Within})
	case wire.Blind:
		if e.Refusal != wire.Accepted {
			p.proxyError = "skewproxy ended a connection: " + e.Note + "."
			p.stopJudging(e.At, p.proxyError)
			break
		}
		p.undecoded = "Some traffic was relayed without being understood: " + e.Note
		for _, s := range p.entries {
			s.finalizeIfNeedsDecoding(e.At, p.undecoded)
		}
	case wire.Ready:
		p.driverReport().SDK, p.driverReport().Version, p.driverReport().Settings = e.Native, e.Version, e.Settings
	case wire.Unsupported:
		p.driverReport().Unsupported = "unsupported"
		if e.Note != "" {
			p.driverReport().Unsupported = e.Note
		}
		p.stopJudging(e.At, "The driver does not support this workload.")
	case wire.Broken:
		p.driverReport().Broken = e.Note
		p.stopJudging(e.At, "The driver broke its contract.")
	case wire.Gap, wire.Unanswered:
		p.noteDisruption(e)
	case wire.Stopping:
		p.stopped, p.end = true, e.At
	}
}

func (p *Panel) driverReport() *report.Driver {
	if p.driver == nil {
		p.driver = &report.Driver{}
	}
	return p.driver
}

func (p *Panel) stopJudging(now time.Duration, why string) {
	for _, s := range p.entries {
		s.finalize(now, why)
	}
	p.stopped, p.end = true, now
}

// finalizeIfNeedsDecoding finalizes an entry whose judge depends on decoded traffic.
func (s *entry) finalizeIfNeedsDecoding(now time.Duration, why string) {
	if s.Kind.Needs != 0 {
		s.finalize(now, why)
	}
}

// finalize fixes the entry's result. A failure stays, and anything else becomes inconclusive.
func (s *entry) finalize(now time.Duration, why string) {
	result := s.result(now)
	if result.Verdict != assertions.Fail {
		result = assertions.Result{Verdict: assertions.Inconclusive, Reason: why}
	}
	s.final = &result
}

func (s *entry) result(now time.Duration) assertions.Result {
	if s.final != nil {
		return *s.final
	}
	return s.judge.Result(now)
}

// Pending returns the latest deadline that was open at the time since and is still open, or 0. With
// recoveryOnly, only the deadlines of recovers count.
func (p *Panel) Pending(since time.Duration, recoveryOnly bool) time.Duration {
	var last time.Duration
	for _, s := range p.entries {
		if waiter, ok := s.judge.(assertions.Waiter); ok && s.final == nil && (!recoveryOnly || s.Type == Recovers) {
			last = max(last, waiter.Pending(since))
		}
	}
	return last
}

// Account returns the account of the messages so far.
func (p *Panel) Account() *account.Account { return &p.account }

// Overdue returns the oldest request that a silent broker should have answered by deadline, or nil.
func (p *Panel) Overdue(deadline time.Duration) *wire.Event { return p.tracker.Overdue(deadline) }
