package reference

import (
	"fmt"
	"strings"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/run/driver"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
)

type page struct{ strings.Builder }

// Markdown returns docs/reference.md.
func Markdown() string {
	var p page
	p.WriteString("# Reference\n\n<!-- Generated from the code by `make docs`. -->\n\n" +
		"Every key, fault, assertion and built-in scenario. `skewproxy explain NAME` shows the same for one of them.\n" +
		"[Scenarios](scenarios.md) and [Verdicts](verdicts.md) explain how they work together.\n")
	faults, assertions, protocols := faultEntries(), assertionEntries(), protocolEntries()
	p.heading("## What works where")
	p.matrix(protocols, "Fault", faults)
	p.matrix(protocols, "Assertion", assertions)
	p.heading("## Scenario keys")
	p.scenarioKeys()
	p.heading("## skewproxy.yaml")
	p.keys(Keys("", &project.Keys{}))
	for _, section := range []Section{{"Faults", faults}, {"Assertions", assertions}, {"Protocols", protocols}} {
		p.heading("## " + section.Name)
		for _, e := range section.Entries {
			p.heading("### " + e.Name + "\n\n" + e.Summary)
			p.keys(e.Keys)
		}
	}
	p.heading("## Catalogue")
	p.catalogue()
	return p.String()
}

func (p *page) heading(text string) { p.WriteString("\n" + text + "\n") }

func (p *page) header(cells ...string) {
	p.WriteString("\n")
	p.row(cells...)
	p.WriteString(strings.Repeat("|---", len(cells)) + "|\n")
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(p, "| %s ", strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "\n", " ").Replace(cell))
	}
	p.WriteString("|\n")
}

func (p *page) matrix(protocols []Entry, kind string, entries []Entry) {
	header := []string{kind}
	for _, protocol := range protocols {
		header = append(header, protocol.Name)
	}
	p.header(header...)
	for _, e := range entries {
		cells := []string{fmt.Sprintf("[%s](#%s)", e.Name, e.Name)}
		for _, protocol := range protocols {
			cell := ""
			if _, ok := e.On(protocol.Name); ok {
				cell = "yes"
			}
			cells = append(cells, cell)
		}
		p.row(cells...)
	}
}

func (p *page) scenarioKeys() {
	condition := Keys("", &match.Condition{})[len(Keys("", &match.Filter{})):]
	for _, part := range []struct {
		title string
		keys  []Key
	}{
		{"Top level", Keys("", new(scenario.Defaults()))},
		{"A proxy", Keys("", &scenario.Proxy{})},
		{"setup", Keys("", &brokers.Setup{})},
		{"start", Keys("", &scenario.Start{})},
		{"driver", append(Keys("", &scenario.DriverKeys{}), Keys("workload.", &driver.Workload{})...)},
		{"Any fault", Keys("", &judge.FaultSpec{})},
		{"match", Keys("", &match.Match{})},
		{"A condition\n\nThe keys of a match from `proxy` to `outcome`, and these.", condition},
		{"Any assertion", Keys("", &judge.Spec{})},
	} {
		p.heading("### " + part.title)
		p.keys(part.keys)
	}
}

func (p *page) keys(keys []Key) {
	if len(keys) > 0 {
		p.header("Key", "Default", "Meaning")
	}
	for _, key := range keys {
		p.row("`"+key.Name+"`", key.Default, key.Doc)
	}
}

func (p *page) catalogue() {
	p.header("Scenario", "What happens", "Needs", "Parameters beside `entity`")
	for _, e := range scenarios() {
		var params []string
		for _, key := range e.Keys {
			if key.Name != "entity" {
				params = append(params, key.Name+"="+key.Default)
			}
		}
		p.row(fmt.Sprintf("[%s](../configs/%s.yaml)", e.Name, e.Name), e.Summary, e.NeedNames(), strings.Join(params, ", "))
	}
}
