package service

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
	"github.com/skewproxy/skewproxy/wire"
)

// Profile is what a run with no fault showed of a service.
type Profile struct {
	Uses []Use
	// Start is how long it took to connect.
	Start time.Duration
	// Forwards says that it published an output for each input, with the input's id in it.
	Forwards bool
}

// Use is what a service does with one broker.
type Use struct {
	Family project.Family
	// Inputs are the entities that it takes work from, and Outputs those that it publishes its work to.
	Inputs, Outputs []string
	// Chatty says that it uses other entities too, as for a framework's own heartbeats.
	Chatty bool
	// Log says that the entities are partitioned logs.
	Log bool
	// Groups are the consumer groups that it acts in.
	Groups []string
	// Batched lists the operations that it does on several messages in one request.
	Batched []wire.Op
	// Has lists the needs of scenarios that it meets.
	Has []scenario.Need
}

func (p *Profile) use(family project.Family) Use {
	if i := slices.IndexFunc(p.Uses, func(u Use) bool { return u.Family == family }); i >= 0 {
		return p.Uses[i]
	}
	return Use{Family: family}
}

func (p *Profile) any(holds func(Use) bool) bool { return slices.ContainsFunc(p.Uses, holds) }

func (p *Profile) consumes() bool  { return p.any(func(u Use) bool { return len(u.Inputs) > 0 }) }
func (p *Profile) publishes() bool { return p.any(func(u Use) bool { return len(u.Outputs) > 0 }) }
func (p *Profile) chatty() bool    { return p.any(func(u Use) bool { return u.Chatty }) }

func (p *Profile) inputs() (all []string) {
	for _, use := range p.Uses {
		all = append(all, use.Inputs...)
	}
	return all
}

// entities lists the inputs and the outputs on every broker.
func (p *Profile) entities() (all []string) {
	for _, use := range p.Uses {
		all = slices.Concat(all, use.Inputs, use.Outputs)
	}
	return all
}

// trim leaves a framework's own entities out of a run's account.
func (p *Profile) trim(run *report.Run) {
	if p.chatty() {
		work := p.entities()
		run.Messages = slices.DeleteFunc(run.Messages, func(a report.Account) bool { return !slices.Contains(work, a.Entity) })
	}
}

// String says in a sentence what the service does with the broker.
func (u Use) String() string {
	var does, with []string
	if len(u.Inputs) > 0 {
		does = append(does, "consumes "+strings.Join(u.Inputs, ", "))
	}
	if len(u.Outputs) > 0 {
		does = append(does, "publishes to "+strings.Join(u.Outputs, ", "))
	}
	if len(does) == 0 {
		return fmt.Sprintf("On %s it neither consumes nor publishes.", u.Family)
	}
	for _, need := range u.Has {
		if need != scenario.NeedConsumer && need != scenario.NeedPublisher {
			with = append(with, string(need))
		}
	}
	text := fmt.Sprintf("On %s it %s", u.Family, strings.Join(does, " and "))
	if len(with) > 0 {
		text += ", with " + strings.Join(with, ", ")
	}
	return text + "."
}

// batchesFor reports whether the service batches what a scenario is about: a consumer's settlements, or else publishes.
func (u Use) batchesFor(sc *scenario.Scenario) bool {
	if slices.Contains(sc.AllNeeds(), scenario.NeedConsumer) {
		return slices.Contains(u.Batched, wire.Settle)
	}
	return slices.Contains(u.Batched, wire.Publish)
}

// unseen lists the needs that the first run can't show, and that take the user's word.
var unseen = []scenario.Need{scenario.NeedCopies, scenario.NeedSlowHandler, scenario.NeedFailingHandler}

// lacks says why a scenario does not apply to the service and how to include it, or is "".
func (u Use) lacks(sc *scenario.Scenario, declared []scenario.Need) string {
	missing := slices.DeleteFunc(sc.AllNeeds(), func(need scenario.Need) bool {
		return slices.Contains(u.Has, need) || slices.Contains(declared, need) || need == scenario.NeedBatches && u.batchesFor(sc)
	})
	switch {
	case len(missing) == 0:
		return ""
	case slices.Contains(missing, scenario.NeedDriver):
		return "Needs a driver: see `skewproxy certify`."
	}
	for _, need := range missing {
		if !slices.Contains(unseen, need) {
			return fmt.Sprintf("Needs %s.", need.Text())
		}
	}
	var texts, names []string
	for _, need := range missing {
		texts, names = append(texts, need.Text()), append(names, string(need))
	}
	return fmt.Sprintf("Needs %s. To include: --has %s", strings.Join(texts, ", and "), strings.Join(names, ","))
}
