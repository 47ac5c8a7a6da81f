package assertions

import (
	"slices"

	"github.com/skewproxy/skewproxy/wire"
)

// Reasons that the wire alone can't tell.
const (
	equalBodies = "The client sends equal bodies, so the wire alone can't tell a resend from a new message. " +
		"Give each message its own body, or run a driver."
	inTransaction = "It was part of a transaction, and the wire alone can't tell which copy counts."
)

// suspects holds failures of publishing that something may yet excuse: a driver's
// word that its caller was told, or a client's turning out to send equal bodies.
type suspects struct {
	outbox
	waiting []suspect
}

type suspect struct {
	letter  *letter
	finding Finding
}

func (s *suspects) suspect(l *letter, f Finding) {
	known := slices.ContainsFunc(s.waiting, func(other suspect) bool { return other.letter == l })
	if !known && len(s.findings) < maxFindings && s.room(len(s.waiting), "suspect messages") {
		s.waiting = append(s.waiting, suspect{l, f})
	}
}

// Observe follows the publishes, and settles the suspects that can be.
func (s *suspects) Observe(e *wire.Event) {
	s.observe(e)
	s.waiting = slices.DeleteFunc(s.waiting, s.settle)
}

func (s *suspects) settle(c suspect) (settled bool) {
	switch a := s.accounts[c.letter.accountKey]; {
	case a != nil && a.failed:
	case a == nil && s.repeats:
		s.unsure(equalBodies)
	case s.stopped, a != nil && a.open == 0, a == nil && len(s.accounts) == 0 && s.sent > 1:
		s.fail(c.finding)
	default:
		return false
	}
	return true
}

func (s *suspects) verdict(passed string) Result {
	r := s.conclude(passed)
	switch {
	case r.Verdict != Pass:
	case len(s.waiting) > 0:
		return Result{Verdict: Inconclusive, Reason: "Only the rest of the run can confirm this: " + s.waiting[0].finding.Summary}
	case s.repeats && s.disturbed:
		return Result{Verdict: Inconclusive, Reason: equalBodies}
	}
	return r
}
