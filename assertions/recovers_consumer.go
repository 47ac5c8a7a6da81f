package assertions

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/account"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	// maxGiveBacks is the average number of give-backs per message at which the client is assumed
	// to reject them all.
	maxGiveBacks = 5
	// returnGrace is how long to wait for the redelivery of a message that was given back. After
	// that the broker is assumed to have dead-lettered it, which the wire does not show.
	returnGrace = 3 * time.Second

	noCommitsAdvice = "If it keeps its position elsewhere, give recovers the setting commits: false."
	destroyedAdvice = "Consume with acknowledgements, so that a message which is lost on its way comes again."
)

// consumerEvidence is what recovers knows of consumers, beyond the account.
type consumerEvidence struct {
	// lastFinished is the last event that completed a message. lastWorked also counts other
	// settlements, renewals, and completions that a fault faked.
	lastFinished, lastWorked uint64
	finishedAt, activeAt     time.Duration
	mostFinished             int
	lastFed, lastDelivery    uint64
	// redelivered is the first delivery after the last fault with an end, and deliveredBefore counts the messages before it.
	redelivered     uint64
	deliveredBefore int
	lastDestroyed   uint64
	received        int // by a driver's reports
	// recovered holds the status at recovery, until the next fault or fed message. Messages that
	// others publish afterwards don't undo it.
	recovered *recoveryStatus
	// refused describes the first refusal that came from the broker and not from a fault.
	refused string
}

func (j *recoveryJudge) observeConsumer(e *wire.Event, before account.Totals) {
	c, now := &j.consumer, j.totals()
	switch {
	case e.Kind == wire.Fed:
		c.lastFed = e.Seq
	case e.Kind == wire.Call && e.Op == wire.Deliver && e.Code == "":
		c.received++
		if c.received <= now.Delivered {
			j.patience.restart(e)
		}
	case e.Is(wire.Deliver, wire.Reply) && e.Reaches():
		c.lastDelivery, c.activeAt = e.Seq, e.At
		if !j.patience.processing && j.patience.faulted {
			j.patience.longestIdle = max(j.patience.longestIdle, j.patience.clock.elapsed-j.patience.from)
		}
		if now.Delivered > before.Delivered {
			j.patience.restart(e)
		}
		j.patience.processing = !e.OneWay || e.Log
	case e.Is(wire.Renew, wire.Reply) && !e.Refused(), now.Believed > before.Believed:
		c.lastWorked = e.Seq
	case e.Kind == wire.Traffic && e.Side == wire.Reply && c.refused == "" && !e.Forged && (e.Refusal == wire.Failed || e.Refusal == wire.Unauthorized) && e.Code != "":
		c.refused = fmt.Sprintf("%s%s with %s", e.Native, when(e.Entity != "", " of "+e.Entity), e.Code)
	}
	if e.Seq == j.lastBounded && (e.Op != wire.Deliver || !e.Reaches()) {
		c.redelivered, c.deliveredBefore = 0, now.Delivered
	} else if c.redelivered == 0 && e.Seq == c.lastDelivery {
		c.redelivered = e.Seq
	}
	if now.Fetched > before.Fetched && now.Completed == 0 && j.implied {
		c.lastWorked = e.Seq // a scenario that does not ask for recovers does not ask for commits
	}
	if now.Destroyed > before.Destroyed {
		c.lastDestroyed = e.Seq
	}
	if e.Op == wire.Settle {
		c.activeAt = e.At
	}
	if now.Finished > before.Finished {
		c.lastWorked, c.finishedAt = e.Seq, e.At
		if now.DeadLettered+now.Deferred == before.DeadLettered+before.Deferred {
			c.lastFinished = e.Seq
		} else if now.Owed == 0 {
			j.checkRejectsAll(e, now)
		}
	}
	unfinished := now.Delivered > now.Finished+now.Destroyed
	// A message that is finished, comes again and is finished once more is no progress.
	if now.Finished > c.mostFinished {
		c.mostFinished = now.Finished
		j.patience.progress(e, unfinished)
	}
	if e.Kind == wire.Fed && e.Count > 0 || e.Seq == j.lastBounded {
		c.recovered = nil
	} else if c.recovered == nil && now.Finished > before.Finished && now.Owed == 0 && !j.implied && j.recovering != 0 {
		if s := j.consumerStatus(e.At); s.recovered {
			c.recovered = &s
		}
	}
	if !unfinished || disturbs(e) && !e.Reaches() && !e.Action.Endless {
		j.patience.processing = j.patience.processing && unfinished && e.Op != wire.Deliver && e.Action.Verb != wire.Disconnect
	}
}

// checkRejectsAll fails a client that completed messages before the fault, and has dead-lettered or
// deferred every one since.
func (j *recoveryJudge) checkRejectsAll(e *wire.Event, totals account.Totals) {
	c := &j.consumer
	if j.implied || totals.Completed == 0 || j.lastFault == 0 || c.lastFed < j.lastBounded || totals.Fresh == 0 || j.recovering == 0 || j.afterFaults(c.lastFinished) {
		return
	}
	j.fail(Finding{
		Summary: "Since the fault the client has completed no message. It dead-lettered or deferred them all, the fresh ones too.",
		Cause:   "rejects-all",
		Events:  evidence(c.lastFinished, j.lastFault, c.lastFed, e.Seq),
		Advice:  "Look for something that its handler needs, such as a channel or a client, which is not made again after an error.",
	})
}

// workloadCount is how many messages a consuming driver is to settle, or 0.
func (j *recoveryJudge) workloadCount() int {
	if j.workload == nil {
		return 0
	}
	return j.workload.Count
}

// totals returns the account's totals, but counts messages that a driver's SDK has only prefetched
// as unfinished.
func (j *recoveryJudge) totals() account.Totals {
	totals := j.account.Duty()
	if unhandled := totals.Finished - j.consumer.received; totals.Completed == 0 && totals.Fetched > 0 && j.consumer.received > 0 && unhandled > 0 {
		totals.Finished, totals.Owed = totals.Finished-unhandled, totals.Owed+unhandled
	}
	return totals
}

func (j *recoveryJudge) consumerHasWorkLeft() bool {
	totals := j.totals()
	owed := totals.Owed > 0 || totals.Entities == 0 && j.account.PutIn > 0
	if j.implied && j.clientsGone() && totals.Finished+totals.Believed+totals.Fetched == 0 && totals.Delivered > 0 {
		return owed && j.firstFault != 0 && !j.met
	}
	if j.implied {
		return owed && j.lastFault != 0 && !j.endless && !j.met && (j.consumer.lastWorked < j.lastFault || j.clientsGone())
	}
	return (owed || j.absentMember() >= 0) && j.consumer.recovered == nil
}

// absentMember returns a client that has left its group and is still running, or -1. With several
// clients the others take over its partitions, so no leftover message would show that it stopped.
func (j *recoveryJudge) absentMember() int {
	if len(j.clients) < 2 || j.lastFault == 0 {
		return -1
	}
	for _, index := range slices.Sorted(maps.Keys(j.clients)) {
		if c := j.clients[index]; c.leftGroup && !c.exited && !c.signalled {
			return index
		}
	}
	return -1
}

func (j *recoveryJudge) clientsGone() bool {
	for _, c := range j.clients {
		if !c.exited || c.embedded {
			return false
		}
	}
	return len(j.clients) > 0
}

// presumedDeadLetteredAt is when the remaining messages are assumed to be dead-lettered, or
// Forever.
func (j *recoveryJudge) presumedDeadLetteredAt() time.Duration {
	totals, finished := j.totals(), j.consumer.lastFinished
	requeued := totals.Believed > 0 && j.lastClose > finished // a close brings back what was never settled
	if j.produces() || totals.Returned == 0 || totals.Owed > totals.Returned || !j.afterFaults(finished) || requeued {
		return wire.Forever
	}
	return max(j.consumer.activeAt, j.patience.giveBackEnd) + returnGrace
}

func (j *recoveryJudge) consumerStatus(now time.Duration) (s recoveryStatus) {
	c, totals := &j.consumer, j.totals()
	s.doubt, s.final = j.setupDoubt(totals)
	if totals.Entities == 0 {
		totals.Owed = j.account.PutIn
	}
	if totals.Owed > 0 {
		s.left = units.Count(totals.Owed, "message") + " left"
	}
	drained := totals.Owed == 0 || now > j.presumedDeadLetteredAt()
	// Finishing messages that it already held proves nothing. It must finish one that was delivered
	// after the fault.
	worksAgain := j.recovering > j.lastBounded && c.redelivered != 0 && c.lastFinished >= c.redelivered && j.afterFaults(c.lastFinished)
	s.at = c.finishedAt
	switch {
	case c.recovered != nil:
		return *c.recovered
	case s.doubt != "":
	case j.implied:
		s.recovered = j.lastFault != 0 && c.lastWorked > j.lastFault && (drained || !j.clientsGone())
	case drained && j.absentMember() >= 0:
		s.left = fmt.Sprintf("client %d out of its group", j.absentMember())
	case drained:
		s.recovered = worksAgain
	case totals.Owed <= totals.Tried && j.lastFault != 0:
		s.doubt = "The client handled every message, but a fault took its last commit, and no later message came for it to commit with. Raise a driver's count, or make it 0."
	case j.account.PutIn == 0 && !j.clientsGone():
		s.doubt = "The client was given messages and did not settle them. Another consumer of that broker may have, so run it on a local one."
		if worksAgain && totals.Finished > c.deliveredBefore {
			s.recovered, s.doubt = true, "" // on a stream that skewproxy does not feed, some messages are always unfinished
		}
	}
	return s
}

// setupDoubt explains how a client that has completed nothing may be misconfigured for this
// scenario, or returns "". final says that waiting will not change that.
func (j *recoveryJudge) setupDoubt(totals account.Totals) (doubt string, final bool) {
	polled, filled := j.entities()
	refusedAll := totals.GivenBack >= maxGiveBacks*totals.Delivered || totals.DeadLettered > 0 && totals.Owed == 0
	switch {
	case totals.Completed > 0 || j.account.PutIn == 0 && j.implied:
		return "", false
	case totals.Entities == 0 && polled != "":
		return fmt.Sprintf("The client consumes %s, and the messages are in %s. Name its own with --set entity=%s.", polled, filled, polled), false
	case j.implied && (totals.Entities == 0 && j.lastFault == 0 || j.met):
		return "", false
	case totals.Delivered == 0 && j.consumer.refused != "" && !j.polled():
		return fmt.Sprintf("The client never began to consume: the broker refused %s. Set up what it expects, or let it declare its own with `skewproxy test`.", j.consumer.refused), false
	case totals.Entities == 0 && j.producer.sent > 0:
		return "The client only published, and this scenario is for a consumer. Choose one that is for a producer.", false
	case totals.Entities == 0 && j.firstFault == 0:
		return "The client never subscribed or published. If it is slow to start, lengthen the duration.", false
	case totals.Delivered == 0 && totals.Before > 0 && (totals.Fresh == 0 || totals.Skipped > 0 || totals.Owed == 0):
		return "The client starts at the latest offset, so it passed over the messages. Start it at the earliest, or use `skewproxy test`, which feeds it once it has joined.", false
	case totals.Delivered > 0 && totals.GivenBack+totals.DeadLettered > 0 && (refusedAll || j.firstFault == 0):
		return "The client refused every message. Give it bodies that it accepts, with --body.", refusedAll && !j.implied
	case j.workload != nil || totals.Finished > 0 || j.implied:
		return "", false
	case j.firstFault == 0 && committedNone(totals):
		return "The client read every message and committed none, so the wire can't show that it handled them. " + noCommitsAdvice, false
	case totals.Delivered > 0 && j.firstFault == 0 && len(j.clients) > 0 && !j.clientsGone():
		return "With no fault, the client settled no message. If it can't read them, give it bodies that it accepts, with --body.", false
	default:
		return "", false
	}
}

func committedNone(totals account.Totals) bool {
	return totals.Completed == 0 && totals.Delivered > 0 && totals.Fetched >= totals.Delivered
}

// entities names one entity that the clients consume and that has no messages, and one that has.
func (j *recoveryJudge) entities() (polled, filled string) {
	if j.account.Fed.Entities > 0 || j.account.PutIn == 0 {
		return "", ""
	}
	for _, n := range j.account.Entities() {
		if n.PutIn > 0 {
			filled = n.Name
		} else if n.Polled && polled == "" {
			polled = n.Name
		}
	}
	return polled, filled
}

func (j *recoveryJudge) polled() bool {
	for _, n := range j.account.Entities() {
		if n.Polled {
			return true
		}
	}
	return false
}

// consumerFinished reports whether the clients have finished all that they were given, as
// far as they can tell. They could not know that fresh messages were to come.
func (j *recoveryJudge) consumerFinished() bool {
	totals := j.totals()
	given := totals.PutIn - totals.Fresh - totals.Before
	if count := j.workloadCount(); count > 0 {
		given = min(given, count)
	}
	repeats := max(0, j.consumer.received-totals.Delivered)
	finished := totals.Finished + totals.Believed + totals.Destroyed
	if j.implied {
		finished = max(finished, totals.Fetched)
	}
	if doubt, _ := j.setupDoubt(totals); doubt != "" || finished == 0 {
		return false
	}
	if !j.implied && finished+repeats < j.workloadCount() && j.consumer.received > finished+repeats {
		return false // a driver that takes a message within its count must settle it
	}
	if !j.implied && j.consumer.received > 0 && j.consumer.received < j.workloadCount() {
		return false // its count told it that more messages were to come
	}
	worked := j.afterFaults(j.consumer.lastWorked)
	return finished+repeats >= given && (given > 0 || worked) || j.implied && worked
}

// checkLosses fails a client for messages that will never be delivered: destroyed or skipped ones.
func (j *recoveryJudge) checkLosses() {
	totals := j.totals()
	switch {
	case j.firstFault == 0:
	case totals.Destroyed > 0:
		j.fail(Finding{
			Summary: fmt.Sprintf("The fault destroyed %s that needed no acknowledgement, and the broker will not deliver again.", units.Count(totals.Destroyed, "message")),
			Cause:   "destroyed",
			Events:  evidence(j.lastFault, j.consumer.lastDestroyed),
			Advice:  destroyedAdvice,
		})
	case totals.Skipped > 0 && totals.Delivered > 0 && !j.implied:
		j.fail(Finding{
			Summary: fmt.Sprintf("After the fault the client read on from a later position, and passed over %s.", units.Count(totals.Skipped, "message")),
			Cause:   "skipped",
			Events:  evidence(j.lastFault, j.consumer.lastDelivery),
			Advice:  "After an error or a restart, go on from the last offset handled or committed, and not from the end of the log.",
		})
	}
}
