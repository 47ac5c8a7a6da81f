package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/judge/account"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

// The assertions that are added without being listed: ClientExit if the run has a command, and
// Recovers if it has faults or messages.
const (
	ClientExit = "client-exit"
	Recovers   = "recovers"
)

// NothingToJudge is the reason given when an implied assertion passes because it had nothing to
// check.
const NothingToJudge = "It had nothing to judge."

// Ending is what a verdict needs beyond the events.
type Ending struct {
	At     time.Duration  `json:"at"`
	Faults []report.Fault `json:"faults"`
	// CutShort says why the run ended early, if it did.
	CutShort string `json:"cut_short,omitzero"`
}

// Judge returns the run's result if it ended as end says. Its findings have no timelines yet.
func (p *Panel) Judge(about report.About, end Ending) report.Run {
	if p.stopped {
		end.At = p.end
	}
	run := report.Run{
		About: about, Verdict: assertions.Pass, Duration: end.At, Events: p.events, Reasons: p.doubts(end),
		Clocks: slices.Clone(p.clocks), Faults: append([]report.Fault{}, end.Faults...), Assertions: []report.Assertion{},
	}
	run.Messages = accounts(&p.account)
	if p.driver != nil {
		run.Driver = new(*p.driver)
	}
	if len(run.Reasons) > 0 {
		run.Verdict = assertions.Inconclusive
	}
	for _, s := range p.entries {
		result := p.dropDisrupted(s.result(end.At), s.Kind)
		a := s.report(result, end)
		run.Assertions = append(run.Assertions, a)
		if result.Recovery != nil {
			run.Recovery = result.Recovery
		}
		if s.Level != Warn && a.Verdict != assertions.Warn {
			run.Verdict = report.Worse(run.Verdict, a.Verdict)
		}
	}
	if !p.traffic {
		run.Verdict = assertions.Inconclusive
	}
	return run
}

func (s *entry) report(result assertions.Result, end Ending) report.Assertion {
	a := report.Assertion{Type: s.Type, Name: s.Name, Verdict: result.Verdict, Reason: result.Reason, Findings: []report.Finding{}}
	for _, f := range result.Findings {
		a.Findings = append(a.Findings, report.Finding{Finding: f})
	}
	if s.Level == Warn {
		a.Level = string(Warn)
	}
	noFaultFired := len(end.Faults) > 0 && !slices.ContainsFunc(end.Faults, func(f report.Fault) bool { return f.Fired+f.GaveUp > 0 })
	switch {
	case a.Verdict == assertions.Fail && (s.Type == ClientExit || s.Type == Recovers) && noFaultFired:
		a.Verdict, a.Reason = assertions.Inconclusive, "The client failed, but no fault had fired."
		if s.Type == Recovers {
			a.Reason += " " + result.Findings[0].Summary
		}
	case a.Verdict == assertions.Fail && s.Level == Warn:
		a.Verdict = assertions.Warn
	case a.Verdict == assertions.Inconclusive && s.Implicit && result.Empty:
		a.Verdict, a.Reason = assertions.Pass, NothingToJudge
	}
	return a
}

// doubts lists the reasons why the run can't pass, whatever its assertions say.
func (p *Panel) doubts(end Ending) []string {
	var reasons []string
	if end.CutShort != "" {
		reasons = append(reasons, end.CutShort)
	}
	switch {
	case p.proxyError != "":
		return append(reasons, p.proxyError)
	case p.driver != nil && p.driver.Broken != "":
		return append(reasons, "The driver broke its contract: "+p.driver.Broken)
	case p.driver != nil && p.driver.Unsupported != "":
		return append(reasons, "The driver does not support this workload: "+p.driver.Unsupported)
	case !p.traffic:
		return append(reasons, "No client connected to the proxy. Point it at the address in its environment, such as SKEWPROXY_ADDR.")
	}
	if i := slices.IndexFunc(p.disruptions, func(d disruption) bool { return d.to == ongoing }); i >= 0 {
		reasons = append(reasons, p.disruptions[i].why)
	}
	for _, f := range end.Faults {
		if doubt := faultDoubt(f); doubt != "" {
			reasons = append(reasons, fmt.Sprintf("The fault %s %s.", f.Name, doubt))
		}
	}
	return reasons
}

func faultDoubt(f report.Fault) string {
	switch {
	case f.Overflowed:
		return fmt.Sprintf("reached the limit of %d messages counted one by one", match.MaxMessages)
	case f.Fired >= f.MinFired:
		return ""
	case f.Fired > 0:
		return fmt.Sprintf("fired %s, and a pass needs %d", units.Count(f.Fired, "time"), f.MinFired)
	case f.GaveUp > 0:
		return "never forced its race: what it waited for did not happen within at_most"
	case f.Matched > 0:
		return fmt.Sprintf("never fired, though it matched %s", units.Count(f.Matched, "operation"))
	default:
		return "never fired: no operation matched it"
	}
}

// accounts returns the account of each entity that had a message or a consumer.
func accounts(a *account.Account) (all []report.Account) {
	for _, n := range a.Entities() {
		if n.Counts == (account.Counts{}) && !n.Consumed {
			continue
		}
		all = append(all, report.Account{
			Proxy: n.Proxy, Entity: n.Name, PutIn: n.PutIn, Published: n.Published, Delivered: n.Delivered,
			Completed: n.Completed, GivenBack: n.GivenBack, DeadLettered: n.DeadLettered,
			Left: max(n.PutIn+n.Published, n.Delivered) - n.Completed - n.DeadLettered,
		})
	}
	return all
}
