package service

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario/project"
)

const (
	cureMessages = "Give it messages that it accepts with --body, --header and --key, or have your own producer send them with --feed."
	cureEntity   = "If it expects a queue, a topic or an exchange to exist, list that under setup in skewproxy.yaml; --set entity=NAME makes a plain one."
	cureSlow     = "If it is only slow to start, allow more time with --duration."
)

// obstacle names what keeps the service from being tested and how to remove it. It
// returns "" when the service has shown that it can work.
func (w *watcher) obstacle(p *Profile, run report.Run) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	done := slices.ContainsFunc(run.Messages, func(a report.Account) bool { return a.Completed > 0 })
	switch {
	case w.connected.IsZero():
		family := w.brokers[0].family
		return fmt.Sprintf("The service %s. skewproxy gives it the broker's address as %s: pass that on under the name that it reads, with --env 'NAME=${%[2]s}'. %s",
			w.ended("connecting", "never connected"), family.Variable(), w.unlessEnded(cureSlow))
	case done || w.completed > 0, !p.consumes() && p.publishes() && !p.chatty():
		return ""
	case w.refusal != nil && !w.anyDelivered():
		return fmt.Sprintf("The broker refused the service's %s with %s. %s", strings.TrimSpace(w.refusal.Native+" "+of(w.refusal.Entity)), w.refusal.Code, cureEntity)
	case !p.consumes() && p.chatty():
		return "The service subscribed, but to nothing that --entities names. Change it, or leave it out."
	case !p.consumes():
		return fmt.Sprintf("The service connected, but %s. %s %s", w.ended("subscribing or publishing", "never subscribed or published"), cureEntity, w.unlessEnded(cureSlow))
	}
	return w.unfinished(p)
}

// unfinished says why a service that subscribed finished no message.
func (w *watcher) unfinished(p *Profile) string {
	inputs := strings.Join(p.inputs(), ", ")
	use := p.Uses[slices.IndexFunc(p.Uses, func(u Use) bool { return len(u.Inputs) > 0 })]
	switch {
	case !w.anyDelivered():
		return fmt.Sprintf("The service subscribed to %s, and nothing that was fed reached it. %s", inputs, cureUndelivered(w.project.Broker(use.Family)))
	case w.refused > 0:
		return fmt.Sprintf("The service refused every message that it was fed on %s. %s", inputs, cureMessages)
	case w.exited:
		return fmt.Sprintf("The service exited before it had finished any message from %s. %s", inputs, cureMessages)
	}
	return fmt.Sprintf("The service finished none of the messages that it was fed on %s. %s", inputs, cureMessages)
}

func cureUndelivered(b project.Broker) string {
	if b.Feed != "" {
		return "Check that the --feed command sends there, and to the broker in its environment."
	}
	return "Name the entities to feed with --entities, or have your own producer send the messages with --feed."
}

func (w *watcher) anyDelivered() bool {
	return slices.ContainsFunc(w.brokers, func(b *brokerWatch) bool {
		return len(b.where(func(a *activity) bool { return a.delivered })) > 0
	})
}

// ended words what the service left undone: before it exited, or for as long as it was watched.
func (w *watcher) ended(doing, never string) string {
	if w.exited {
		return fmt.Sprintf("ended (%s) without %s", cmp.Or(w.status, "exit status 0"), doing)
	}
	return never
}

func (w *watcher) unlessEnded(cure string) string {
	if w.exited {
		return ""
	}
	return cure
}

func of(entity string) string {
	if entity == "" {
		return ""
	}
	return "of " + entity
}
