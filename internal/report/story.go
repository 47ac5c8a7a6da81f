package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// Finder looks events up by Seq. Those that it no longer has are left out.
type Finder func(seqs map[uint64]bool) (map[uint64]Brief, error)

// Narrate gives each of the run's findings its story.
func (r *Run) Narrate(find Finder) error {
	var findings []*Finding
	wanted := map[uint64]bool{}
	for _, a := range r.Assertions {
		for i, f := range a.Findings {
			findings = append(findings, &a.Findings[i])
			for _, seq := range f.Events {
				wanted[seq] = true
			}
		}
	}
	if len(findings) == 0 {
		return nil
	}
	events, err := find(wanted)
	for _, f := range findings {
		f.narrate(events)
	}
	return err
}

func (f *Finding) narrate(events map[uint64]Brief) {
	f.Story = nil
	for _, seq := range f.Events {
		if e, ok := events[seq]; ok {
			f.Story = append(f.Story, Line{seq, e.At, e.Describe()})
		}
	}
	f.Forgotten = len(f.Events) - len(f.Story)
	for _, mark := range f.Marks {
		f.Story = append(f.Story, Line{At: mark.At, Text: mark.Text})
	}
	slices.SortStableFunc(f.Story, func(a, b Line) int { return cmp.Compare(a.At, b.At) })
}

// Describe puts an event in one line of words. The line may hold text from the wire.
func Describe(e *wire.Event) string { return describe(e, 0) }

// describe is Describe for an event that had more items than it now holds.
func describe(e *wire.Event, omitted int) string {
	switch e.Kind {
	case wire.Traffic:
		line := describeOperation(e, omitted, "", slices.Concat(truth(e), treatment(e)))
		if len(e.Faults) > 0 {
			line += " (" + strings.Join(e.Faults, ", ") + ")"
		}
		return line
	case wire.Call:
		return describeOperation(e, omitted, "driver: ", callOutcome(e))
	case wire.Released:
		return fmt.Sprintf("event %d is released%s", e.Ref, when(e.Expired, ", since its hold gave up"))
	case wire.Stalled:
		return "the network stalls for " + span(e.Wait)
	case wire.Clock:
		return fmt.Sprintf("the broker's clock is %s ahead, give or take %s", units.Seconds(e.Ahead), span(e.Within))
	case wire.Setup:
		return fmt.Sprintf("%s is set up with %s", e.Entity, units.Count(e.Count, "message"))
	case wire.Fed:
		if e.Count == 0 && e.Wait > 0 {
			return fmt.Sprintf("feeding %s took %s", e.Entity, span(e.Wait))
		}
		return fmt.Sprintf("%s is fed %s", e.Entity, units.Count(e.Count, when(e.Fresh, "fresh ")+"message"))
	case wire.Recovering:
		return "the faults are over, or are as they will stay"
	case wire.Met:
		return "the scenario's until is met"
	case wire.Workload:
		return fmt.Sprintf("the driver is to %s %s", e.Op, cmp.Or(when(e.Count > 0, units.Count(e.Count, "message")), "messages until it is stopped"))
	case wire.Audit:
		return fmt.Sprintf("%s is read back: %s", e.Entity, units.Count(e.Count, "message"))
	case wire.Gap:
		return "skewproxy did not run for " + span(e.Wait)
	case wire.Unanswered:
		return "the broker has said nothing for " + span(e.Wait)
	case wire.Signalled:
		return fmt.Sprintf("client %d is %s", e.Client, signalWords(&e.Action))
	case wire.Verified:
		return "the --verify command " + cmp.Or(when(e.Note != "", "could not run: "+e.Note), when(e.Status != "", "fails ("+e.Status+")"), "succeeds")
	case wire.Blind:
		return when(e.Refused(), "skewproxy ends the connection: ") + when(!e.Refused(), "the rest of the connection is not decoded: ") + e.Note
	case wire.Ready:
		return strings.TrimSpace("the driver is ready: " + e.Native + " " + e.Version)
	case wire.Done:
		return fmt.Sprintf("client %d says that it is done", e.Client)
	case wire.Declared:
		return "declared: " + e.Native
	case wire.Started:
		return fmt.Sprintf("client %d starts", e.Client)
	case wire.Exited:
		return fmt.Sprintf("client %d exits (%s)", e.Client, cmp.Or(e.Status, "status 0"))
	case wire.Due:
		return "the run's duration is up"
	case wire.Stopping:
		return "the run ends"
	default:
		return strings.Join(strings.Fields(fmt.Sprint(e.Kind, " ", e.Native, " ", e.Code, " ", e.Note)), " ")
	}
}

func signalWords(a *wire.Action) string {
	switch a.Signal {
	case wire.SignalKill:
		return "killed"
	case wire.SignalPause:
		return "paused" + when(a.Pause > 0, " for "+span(a.Pause))
	default:
		return "told to stop"
	}
}

func describeOperation(e *wire.Event, omitted int, prefix string, details []string) string {
	if e.Client > 0 {
		details = append(details, fmt.Sprintf("client %d", e.Client))
	}
	op := e.Op.String()
	if e.Op == wire.Other && e.Native != "" {
		op = e.Native
	}
	return strings.TrimSpace(fmt.Sprintf("%s%-8s %s", prefix, op, strings.TrimSpace(subject(e, omitted)+"  "+strings.Join(details, ", "))))
}

func subject(e *wire.Event, omitted int) string {
	name := cmp.Or(e.Entity, e.Group)
	if name == "" && e.Kind == wire.Traffic && e.Op != wire.Other { // otherwise Native is said elsewhere
		name = e.Native
	}
	if len(e.Items) > 0 {
		name = cmp.Or(e.Label(&e.Items[0]), name)
	}
	if len(e.Items) > 1 {
		name += fmt.Sprintf(" and %d more", len(e.Items)+omitted-1)
	}
	if e.Node != "" {
		name += " on node " + e.Node
	}
	return name
}

func callOutcome(e *wire.Event) []string {
	if e.Side == wire.Request {
		return []string{strings.TrimSpace(e.Native + " is called")}
	}
	return []string{strings.TrimSpace(cmp.Or(e.Code, "ok") + " " + e.Note)}
}

// truth words what the client asked, or what the broker said.
func truth(e *wire.Event) []string {
	var item wire.Item
	if len(e.Items) > 0 {
		item = e.Items[max(0, firstRefused(e))]
	}
	var words []string
	add := func(when bool, text string) {
		if when {
			words = append(words, text)
		}
	}
	refusal, code := e.RefusalOf(&item)
	answer := e.Side == wire.Reply && e.Op != wire.Deliver && e.Op != wire.Close
	add(e.Outcome != 0 && !answer, e.Outcome.String())
	add(e.Op == wire.Close && e.Side == wire.Request, fmt.Sprintf("the client ends the %s", e.Scope))
	add(e.Op == wire.Close && e.Side == wire.Reply, fmt.Sprintf("the broker ends the %s", e.Scope))
	add(e.Side == wire.Request && e.Op != wire.Close && e.Outcome == 0, "sent")
	add(refusal != wire.Accepted, "refused: "+cmp.Or(code, refusal.String()))
	add(answer && refusal == wire.Accepted && e.Op != wire.Poll, "ok")
	add(answer && refusal == wire.Accepted && e.Op == wire.Poll, "answered with "+units.Count(e.Count, "message"))
	add(item.Attempt > 1, fmt.Sprintf("delivery %d", item.Attempt))
	add(item.Owner != "", "owner "+item.Owner)
	add(item.Until > 0 && e.Op == wire.Deliver, "locked for "+span(item.Until-e.At))
	add(item.Until > 0 && e.Op != wire.Deliver, "locked until "+span(item.Until))
	add(item.Until > 0 && e.Action.Shift != 0 && e.Op == wire.Deliver, "shown as "+span(item.Until+e.Action.Shift-e.At))
	add(item.Until > 0 && e.Action.Shift != 0 && e.Op != wire.Deliver, "shown as "+span(item.Until+e.Action.Shift))
	add(e.Uncertain || item.Uncertain, "perhaps done all the same")
	add(e.Txn != "" && e.Op != wire.Transact && e.Side == wire.Request, "in a transaction")
	add(e.Expires > 0, "expires at "+span(e.Expires))
	add(e.Forged, "made up by the proxy")
	add(e.Note != "", e.Note)
	return words
}

var verbWords = map[wire.Verb]string{
	wire.Drop: "lost", wire.Fake: "kept from the broker", wire.Refuse: "answered with an error",
	wire.Duplicate: "sent twice", wire.Detach: "lost with its link", wire.Disconnect: "lost with its connection",
	wire.Block: "blocked", wire.Move: "moved", wire.Change: "edited",
}

// treatment words what the faults did.
func treatment(e *wire.Event) []string {
	var words []string
	if e.Action.Held {
		words = append(words, "held")
	}
	if e.Action.Delay > 0 {
		words = append(words, "delayed by "+span(e.Action.Delay))
	}
	if e.Action.Verb == wire.Throttle {
		words = append(words, "throttled for "+span(e.Action.Time))
	} else if word := verbWords[e.Action.Verb]; word != "" {
		words = append(words, word)
	}
	if e.Action.Verb == wire.Change {
		words[len(words)-1] += " in " + e.Action.Edit.Field
	}
	if e.Action.Outage > 0 {
		words = append(words, "the broker goes away for "+span(e.Action.Outage))
	}
	return words
}

func when(holds bool, text string) string {
	if !holds {
		return ""
	}
	return text
}

func span(d time.Duration) string {
	if d > wire.Forever/2 {
		return "ever"
	}
	return units.Seconds(d)
}
