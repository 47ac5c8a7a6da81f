package assertions

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// Reasons that the wire alone can't tell.
const (
	sendsEqualBodies = "The client sends equal bodies, so the wire alone can't tell a resend from a new message. " +
		"Give each message its own body or key, or run a driver."
	sendsSeveralOutputs = "The client sends several messages for one input, so the wire alone can't tell a resend from the next of them."
)

// conclude gives the verdict, where passed says what a pass has shown of the messages.
func (o *outbox) conclude(passed string) Result {
	if o.sent == 0 {
		return o.result("", "No message was published. Run a client that publishes.")
	}
	if o.blind && len(o.findings) == 0 {
		return Result{Verdict: Inconclusive, Reason: "A connection was relayed without being understood, so some publishes may be unknown."}
	}
	readBack := when(len(o.audits) > 0, " The broker was read back.")
	return o.result(fmt.Sprintf("Of %s published, %s.%s", units.Count(o.sent, "message"), passed, readBack), "")
}

// transactions returns those that had publishes, in the order of their first requests.
func (o *outbox) transactions() (txns []*transaction) {
	for _, m := range o.messages {
		for _, a := range m.attempts {
			if a.txn != nil {
				txns = append(txns, a.txn)
			}
		}
	}
	slices.SortFunc(txns, func(a, b *transaction) int { return cmp.Compare(a.first, b.first) })
	return slices.Compact(txns)
}

// heldFindings keeps failures of publishing that something may yet excuse: a driver's
// word that its caller was told, or a client's turning out to send equal bodies.
type heldFindings struct {
	*outbox
	held []heldFinding
}

type heldFinding struct {
	message *outMessage
	finding Finding
}

// maxHeld is more than enough findings to leave maxFindings that nothing excuses.
const maxHeld = 1000

func (h *heldFindings) hold(m *outMessage, f Finding) {
	known := slices.ContainsFunc(h.held, func(other heldFinding) bool { return other.message == m })
	c := h.callFor(m)
	if !known && (c == nil || !c.failed) && len(h.findings) < maxFindings && len(h.held) < maxHeld {
		h.held = append(h.held, heldFinding{m, f})
	}
}

// decide turns into failures, or drops, the held findings that can be decided after e.
func (h *heldFindings) decide(e *wire.Event) {
	if e.Op == wire.Publish || e.Op == wire.Transact || e.Kind != wire.Traffic {
		h.held = slices.DeleteFunc(h.held, h.decideOne)
	}
}

func (h *heldFindings) decideOne(f heldFinding) (decided bool) {
	switch c := h.callFor(f.message); {
	case c != nil && c.failed:
	case c == nil && h.equalBodies:
		h.unsure(sendsEqualBodies)
	case f.message.rewritten && h.fansOut:
		h.unsure(sendsSeveralOutputs)
	case h.stopped, c != nil && c.open == 0, c == nil && len(h.calls) == 0 && h.sent > 1 && !f.message.rewritten:
		if !slices.ContainsFunc(h.findings, func(other Finding) bool { return other.Summary == f.finding.Summary }) {
			h.fail(f.finding)
		}
	default:
		return false
	}
	return true
}

func (h *heldFindings) verdict(passed string) Result {
	r := h.conclude(passed)
	switch {
	case r.Verdict != Pass:
	case len(h.held) > 0:
		return Result{Verdict: Inconclusive, Reason: "Only the rest of the run can confirm this: " + h.held[0].finding.Summary}
	case h.equalBodies && h.disturbed:
		return Result{Verdict: Inconclusive, Reason: sendsEqualBodies}
	}
	return r
}
