package explore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/faults"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/wire"
)

// maxSites bounds the kinds of operation that are taken from a control run.
const maxSites = 200

// burst is a number of errors in a row that outlasts most SDKs' own retries.
const burst = 5

// site is a kind of operation.
type site struct {
	proxy  string
	op     wire.Op
	native string
}

// compare orders sites, so that a seed deals the same faults whatever the timing of the control run.
func (s site) compare(other site) int {
	return cmp.Or(cmp.Compare(s.proxy, other.proxy), cmp.Compare(s.op, other.op), cmp.Compare(s.native, other.native))
}

// survey counts the operations of a control run.
type survey struct {
	began, answered map[site]int
	// requests and replies each hold an event that can do all that any of its kind could.
	requests, replies map[site]*wire.Event
	// idempotent says that the client publishes in a way that lets the broker recognise a retry.
	idempotent bool
}

func newSurvey() *survey {
	return &survey{began: map[site]int{}, answered: map[site]int{}, requests: map[site]*wire.Event{}, replies: map[site]*wire.Event{}}
}

func (s *survey) observe(e *wire.Event) {
	at := site{e.Proxy, e.Op, e.Native}
	s.idempotent = s.idempotent || e.Is(wire.Publish, wire.Request) && len(e.Items) > 0 && e.Items[0].Producer != ""
	switch {
	case e.Kind != wire.Traffic || e.Forged || e.Op == wire.Close || e.Op == wire.Other && e.Native == "":
	case e.Side == wire.Reply && e.Op != wire.Deliver:
		if e.Ref != 0 && s.began[at] > 0 {
			s.answered[at]++
		}
	case s.began[at] > 0 || len(s.began) < maxSites:
		s.began[at]++
	}
	if e.Kind != wire.Traffic || s.began[at] == 0 {
		return
	}
	samples := s.requests
	if e.Side == wire.Reply {
		samples = s.replies
	}
	if samples[at] == nil {
		samples[at] = &wire.Event{Op: e.Op, Side: e.Side, Native: e.Native, Outcome: e.Outcome, OneWay: e.OneWay}
	}
	samples[at].Can |= e.Can
}

// couldFire reports whether a fault applies to any of the operations that were seen at a site.
func (s *survey) couldFire(f faults.Fault, at site) bool {
	return slices.ContainsFunc([]*wire.Event{s.requests[at], s.replies[at]}, func(e *wire.Event) bool { return e != nil && f.Applies(e) })
}

// fault is a fault as a scenario writes it.
type fault struct {
	Type   string `yaml:"type"`
	Code   string `yaml:"code,omitempty"`
	Scope  string `yaml:"scope,omitempty"`
	Side   string `yaml:"side,omitempty"`
	By     string `yaml:"by,omitempty"`
	Time   string `yaml:"time,omitempty"`
	Lasts  string `yaml:"lasts,omitempty"`
	Field  string `yaml:"field,omitempty"`
	Value  string `yaml:"value,omitempty"`
	Match  target `yaml:"match,flow"`
	site   site
	chance int // how many such operations the control run had
}

type target struct {
	Proxy  string `yaml:"proxy,omitempty"`
	Op     string `yaml:"op,omitempty"`
	Native string `yaml:"native,omitempty"`
	Nth    int    `yaml:"nth"`
	Times  int    `yaml:"times,omitempty"`
}

func (f fault) String() string {
	subject := cmp.Or(f.Match.Op, f.Match.Native)
	if f.Match.Op != "" && f.Match.Native != "" && !strings.EqualFold(f.Match.Op, f.Match.Native) {
		subject += " (" + f.Match.Native + ")"
	}
	if f.Side != "" {
		subject = "the " + f.Side + " to " + subject
	}
	if subject += fmt.Sprint(" #", f.Match.Nth); f.Match.Times > 1 {
		subject += fmt.Sprint(" to #", f.Match.Nth+f.Match.Times-1)
	}
	detail := f.Code + f.Scope + f.By + f.Time + f.Lasts
	if f.Field != "" {
		detail = f.Field + " to " + cmp.Or(f.Value, "null")
	}
	return strings.TrimSpace(f.Type+" "+detail) + " on " + subject
}

func describe(faults []fault) string {
	words := make([]string, len(faults))
	for i, f := range faults {
		words[i] = f.String()
	}
	return strings.Join(words, " + ")
}

// menu lists the fair faults for what a survey saw: those that a real broker or
// network could cause, and that a client can notice and get over. So nothing is
// faked, and nothing is lost unless an answer is awaited. parse returns nil for a fault
// that the protocol can't carry out.
func (s *survey) menu(sc *scenario.Scenario, parse func(fault) faults.Fault) (menu []fault) {
	for _, at := range slices.SortedFunc(maps.Keys(s.began), site.compare) {
		i := slices.IndexFunc(sc.Proxies, func(p scenario.Proxy) bool { return p.Name == at.proxy })
		for _, f := range fairFaults(at, sc.Proxies[i], s.answered[at] > 0) {
			f.site, f.chance, f.Match.Native, f.Match.Nth = at, s.began[at], at.native, 1
			if at.op != wire.Other {
				f.Match.Op = at.op.String()
			}
			if len(sc.Proxies) > 1 {
				f.Match.Proxy = at.proxy
			}
			if parsed := parse(f); parsed != nil && s.couldFire(parsed, at) {
				menu = append(menu, f)
			}
		}
	}
	return menu
}

// oddAnswers are edits that leave a reply as a broker could send it. Each protocol accepts those whose field it has.
var oddAnswers = []fault{
	{Type: "edit", Field: "leader_id", Value: "-1"},
	{Type: "edit", Field: "brokers", Value: "none"},
	{Type: "edit", Field: "annotations.x-opt-partition-key"},
}

func fairFaults(at site, p scenario.Proxy, answered bool) []fault {
	fair := []fault{{Type: "disconnect"}}
	if at.op == wire.Other || at.op == wire.Connect {
		return fair
	}
	fair = append(fair, fault{Type: "delay", By: "1s"}, fault{Type: "detach"}, fault{Type: "move"})
	if credit := at.op == wire.Poll && !answered; p.Entry.Codes != nil && !credit {
		for i, code := range p.Entry.Codes(at.op, at.native) {
			if fair = append(fair, fault{Type: "error", Code: code}); i == 0 {
				fair = append(fair, fault{Type: "error", Code: code, Match: target{Times: burst}})
			}
		}
	}
	if answered {
		fair = append(fair, fault{Type: "drop", Side: "reply"}, fault{Type: "disconnect", Side: "reply"}, fault{Type: "throttle", Time: "1s"})
	}
	switch at.op {
	case wire.Deliver:
		fair = append(fair, fault{Type: "detach", Scope: "consumer"})
	case wire.Publish:
		fair = append(fair, fault{Type: "block", Lasts: "2s"})
	}
	if at.op == wire.Deliver || at.op == wire.Settle || at.op == wire.Publish || at.op == wire.Transact {
		fair = append(fair, fault{Type: "outage", Time: "4s"}, fault{Type: "kill-client"}, fault{Type: "stop-client"}, fault{Type: "pause-client", Time: "3s"})
	}
	return append(fair, oddAnswers...)
}
