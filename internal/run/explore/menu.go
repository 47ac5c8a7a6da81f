package explore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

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
}

func newSurvey() *survey { return &survey{began: map[site]int{}, answered: map[site]int{}} }

func (s *survey) observe(e *wire.Event) {
	at := site{e.Proxy, e.Op, e.Native}
	switch {
	case e.Kind != wire.Traffic || e.Forged || e.Op == wire.Close || e.Op == wire.Other && e.Native == "":
	case e.Side == wire.Reply && e.Op != wire.Deliver:
		if e.Ref != 0 && s.began[at] > 0 {
			s.answered[at]++
		}
	case s.began[at] > 0 || len(s.began) < maxSites:
		s.began[at]++
	}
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
	return strings.TrimSpace(f.Type+" "+f.Code+f.Scope+f.By+f.Time+f.Lasts) + " on " + subject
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
// faked, and nothing is lost unless an answer is awaited. valid weeds out what a
// protocol can't do.
func (s *survey) menu(sc *scenario.Scenario, valid func(fault) bool) (faults []fault) {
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
			if valid(f) {
				faults = append(faults, f)
			}
		}
	}
	return faults
}

func fairFaults(at site, p scenario.Proxy, answered bool) []fault {
	faults := []fault{{Type: "disconnect"}, {Type: "delay", By: "1s"}}
	if at.op == wire.Other || at.op == wire.Connect {
		return faults[:1]
	}
	if credit := at.op == wire.Poll && !answered; p.Entry.Codes != nil && !credit {
		for i, code := range p.Entry.Codes(at.op, at.native) {
			if faults = append(faults, fault{Type: "error", Code: code}); i == 0 {
				faults = append(faults, fault{Type: "error", Code: code, Match: target{Times: burst}})
			}
		}
	}
	if answered {
		faults = append(faults, fault{Type: "drop", Side: "reply"}, fault{Type: "disconnect", Side: "reply"}, fault{Type: "throttle", Time: "1s"})
	}
	switch at.op {
	case wire.Deliver:
		faults = append(faults, fault{Type: "detach", Scope: "consumer"})
	case wire.Publish:
		faults = append(faults, fault{Type: "block", Lasts: "2s"})
	}
	return append(faults, fault{Type: "detach"}, fault{Type: "move"})
}
