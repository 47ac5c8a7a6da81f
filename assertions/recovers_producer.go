package assertions

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/account"
	"github.com/skewproxy/skewproxy/wire"
)

// producerEvidence is what recovers knows of producers, beyond the account.
type producerEvidence struct {
	sent int
	// firstStored is when a publish was first stored after the faults, and storedAt when one last was.
	firstStored, storedAt time.Duration
	recovered             bool
	// lastStored is the last publish that was stored, and whose reply the client got.
	lastStored uint64
	// unstored says that a publish failed, and unanswered that the client got no reply to one. A
	// later success clears both.
	unstored, unanswered bool
	// cutOff says that the last fault was more than a refusal, so the client may be waiting to connect again.
	cutOff bool
	// ended holds a driver's messages whose calls have ended. lastCall is the Seq at which the last
	// of those calls began.
	ended       map[string]bool
	lastCall    uint64
	lastCallEnd time.Duration
}

func (j *recoveryJudge) observeProducer(e *wire.Event, confirmedBefore int) {
	p := &j.producer
	switch {
	case account.Publishes(e):
		p.sent++
		p.unstored = p.unstored || !e.Reaches() && e.Action.Verb != wire.Fake
	case e.Is(wire.Publish, wire.Reply):
		p.unstored, p.unanswered = p.unstored || e.Refused(), p.unanswered || !e.Reaches()
	case e.Kind == wire.Call && e.Op == wire.Publish && e.Ref != 0:
		j.callEnded(e)
	}
	if disturbs(e) {
		p.cutOff = e.Action.Verb != wire.Refuse
	}
	p.recovered = p.recovered && j.afterFaults(p.lastStored)
	if j.account.Confirmed == confirmedBefore || !e.Reaches() {
		return
	}
	if j.produces() {
		j.patience.progress(e, false)
	}
	p.lastStored = j.account.LastPublish
	if !j.afterFaults(p.lastStored) {
		return
	}
	p.unstored, p.unanswered = false, false
	if !p.recovered {
		p.recovered, p.firstStored = true, e.At
	}
	p.storedAt = e.At
}

// minPublishingTime is how long a continuous producer must keep publishing to count as recovered.
// One success is not enough: the SDK may finish a retry after its caller has given up.
const minPublishingTime = time.Second

func (j *recoveryJudge) publishesAgain() bool {
	p := &j.producer
	return p.recovered && (!j.runsUntilStopped() && !j.keepsPublishing || p.storedAt >= p.firstStored+minPublishingTime)
}

func (j *recoveryJudge) callEnded(e *wire.Event) {
	p := &j.producer
	if p.ended == nil {
		p.ended = map[string]bool{}
	}
	id := fmt.Sprint(e.Client, " call ", e.Ref)
	if len(e.Items) > 0 {
		id = fmt.Sprint(e.Client, e.Items[0].Digest)
	}
	p.lastCall = max(p.lastCall, e.Ref)
	if !p.ended[id] && len(p.ended) < j.workloadCount()*max(1, len(j.clients)) && j.room(len(p.ended), "calls") {
		p.ended[id], p.lastCallEnd = true, e.At
		j.patience.restart(e)
	}
}

// leftToPublish is how many of its messages a driver has yet to publish.
func (j *recoveryJudge) leftToPublish() int {
	ended := len(j.producer.ended)
	if ended == 0 { // it reports no calls
		ended = j.account.Published
	}
	return max(0, j.workloadCount()*max(1, len(j.clients))-ended)
}

func (j *recoveryJudge) producerHasWorkLeft() bool {
	if j.implied {
		return j.lastFault != 0 && !j.endless && !j.met && j.leftToPublish() > 0
	}
	return !j.publishesAgain() || j.leftToPublish() > 0
}

func (j *recoveryJudge) producerStatus() (s recoveryStatus) {
	p := &j.producer
	switch left := j.leftToPublish(); {
	case left > 0:
		s.left = fmt.Sprintf("%d of its %d messages still to publish", left, j.workloadCount()*max(1, len(j.clients)))
	case j.implied:
	case p.recovered && !j.publishesAgain():
		s.left = "no publish beyond its first after the fault"
	case p.recovered && (j.recovering > j.lastBounded || j.clientsGone()):
		s.recovered, s.at = true, p.firstStored
	case p.recovered:
	case j.workload != nil && j.workloadCount() > 0 && p.lastCall < j.lastFault:
		s.doubt = "The fault hit the driver's last publish, so no later one shows that it recovered. Raise its count."
	case j.workload != nil && j.workloadCount() > 0 && p.cutOff && p.lastCallEnd < max(j.firstFaultAt, j.faultsEnd)+j.patience.base:
		s.doubt = "The driver's last publishes failed before it could be expected to have recovered. Raise its count, or make it 0."
	case j.workload != nil || p.unstored || p.unanswered || j.keepsPublishing:
		s.left = "no publish confirmed since the fault"
	default:
		s.doubt = "The client published nothing after the fault, and the wire can't tell a stuck producer from a quiet one. Keep it publishing, or declare keeps-publishing."
	}
	return s
}

// producerFinished reports whether the clients have published all that they meant to, as far as the wire shows.
func (j *recoveryJudge) producerFinished() bool {
	p := &j.producer
	return !j.implied && j.account.Published > 0 && j.leftToPublish() == 0 && (j.publishesAgain() || !p.unstored && !p.unanswered && !j.keepsPublishing)
}
