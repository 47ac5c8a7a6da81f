package assertions

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/account"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// recovers asks for evidence that the clients work again after the faults. It keeps
// the account of messages, and knows when the faults were.
//
// A consumer has recovered when it has finished its backlog and the fresh messages
// that go in after the last fault (recovers_consumer.go). A producer has when a later
// publish is stored (recovers_producer.go). With work left, a client fails when it
// exits, or when its patience runs out (recovers_patience.go).
//
// A scenario that does not list recovers has it implied. Then nothing is fed, and it
// is content with any work that was finished after the last fault.

func init() {
	Register(Type{
		Name:    "recovers",
		Summary: "Passes when the client has finished its backlog and the fresh messages put in after the last fault, or has published again.",
		Needs:   wire.Operations,
		New:     func() Assertion { return &recovers{Slow: 10 * time.Second} },
	})
}

type recovers struct {
	Within   time.Duration `yaml:"within" doc:"Fail a recovery that takes longer than this. --set within=20s sets it in any scenario."`
	Patience time.Duration `yaml:"patience" doc:"How long a client with work left may finish none. Left out, 45s, and 60s more after a lost reply, or 120s over HTTP. Locks and the timeouts that the wire states are added."`
	Slow     time.Duration `yaml:"slow" doc:"Warn of a recovery in which the client did nothing for longer than this."`
	Commits  *bool         `yaml:"commits" doc:"With false, a log's consumer keeps its position outside the broker, and has finished what it has read past."`

	implied bool
}

// Imply makes it the lenient form that a run has without asking.
func (a *recovers) Imply() { a.implied = true }

func (a *recovers) Start() Judge {
	j := &recoveryJudge{recovers: *a, patience: newPatience(a.Patience), clients: map[int]*recoveringClient{}}
	j.account.NoCommits = a.Commits != nil && !*a.Commits
	return j
}

type recoveryJudge struct {
	ledger
	recovers
	account  account.Account
	patience patience
	consumer consumerEvidence
	producer producerEvidence

	// workload is a driver's, and nil for an application.
	workload                              *wire.Event
	consumesUntilStopped, keepsPublishing bool
	clients                               map[int]*recoveringClient
	conns                                 int

	// firstFault is the first event that a fault fired on, and lastFault the last that one disturbed.
	firstFault, lastFault uint64
	firstFaultAt          time.Duration
	// lastBounded is the last that a fault with an end disturbed, and faultsEnd when its effect ended.
	lastBounded uint64
	faultsEnd   time.Duration
	endless     bool // lastFault is of a fault with no end
	// recovering is the last Recovering event, and recoveringAt its time.
	recovering   uint64
	recoveringAt time.Duration
	lastClose    uint64
	hungUpAt     time.Duration // when a client last closed a connection itself, or 0 if one was cut or opened since
	met, stopped bool

	// verdict is set once nothing later can change it.
	verdict *Result
}

type recoveringClient struct {
	embedded, exited bool
	leftGroup        bool // it has left its group, and done nothing in one since
	signalled        bool // a fault is killing or stopping it
}

func (j *recoveryJudge) Observe(e *wire.Event) {
	if j.verdict != nil || len(j.findings) > 0 || j.stopped {
		return
	}
	j.patience.advance(e)
	if f, late := j.overdue(e.At); late {
		j.fail(f)
		return
	}
	before, confirmed := j.duty(), j.account.Confirmed
	j.account.Observe(e)
	j.note(e)
	j.patience.observe(e)
	j.observeConsumer(e, before)
	j.observeProducer(e, confirmed)
	switch {
	case e.Kind == wire.Exited && !e.Supervised, e.Kind == wire.Done:
		j.ended(e)
	case e.Kind == wire.Stopping:
		j.stop(e)
	}
}

// note follows what is the same for consumers and producers.
func (j *recoveryJudge) note(e *wire.Event) {
	switch e.Kind {
	case wire.Declared:
		j.consumesUntilStopped = j.consumesUntilStopped || declares(e, wire.ConsumesUntilStopped)
		j.keepsPublishing = j.keepsPublishing || declares(e, wire.KeepsPublishing)
	case wire.Workload:
		j.workload, j.patience.handler, j.patience.driven = new(*e), e.Wait, true
	case wire.Started:
		if j.room(len(j.clients), "clients") {
			j.clients[e.Client] = &recoveringClient{embedded: e.Embedded}
		}
	case wire.Exited:
		// What a process finishes as it is stopped shows nothing of its successor.
		if c := j.clients[e.Client]; c != nil && c.signalled {
			j.noteFault(e, false)
		}
	case wire.Recovering:
		if j.recovering, j.recoveringAt = e.Seq, e.At; j.lastBounded == 0 {
			j.patience.gaps = 0
		}
	case wire.Met:
		j.met = true
	case wire.Released:
		if e.Ref == j.lastBounded {
			j.faultsEnd = max(j.faultsEnd, e.At)
		}
	case wire.Stalled:
		j.noteFault(e, true)
	case wire.Traffic:
		j.noteTraffic(e)
	}
}

func (j *recoveryJudge) noteTraffic(e *wire.Event) {
	switch {
	case e.Is(wire.Connect, wire.Request) && e.OneWay:
		j.conns, j.hungUpAt = j.conns+1, 0
	case e.Op == wire.Close && e.Scope == wire.ScopeConnection:
		if j.conns, j.hungUpAt = max(0, j.conns-1), 0; e.Side == wire.Request {
			j.hungUpAt = e.At
		}
	}
	if e.Op == wire.Close && e.Ref == 0 {
		j.lastClose = e.Seq
	}
	if e.Action.Verb == wire.Disconnect && e.Action.How != wire.BySilence {
		j.hungUpAt = 0
	}
	if len(e.Faults) > 0 && j.firstFault == 0 {
		j.firstFault, j.firstFaultAt = e.Seq, e.At
	}
	if c := j.clients[e.Client]; c != nil && (e.Action.Signal == wire.SignalKill || e.Action.Signal == wire.SignalStop) {
		c.signalled = true
	}
	if c := j.clients[e.Client]; c != nil && e.Side == wire.Request && e.Group != "" {
		c.leftGroup = e.Op == wire.Close && e.Scope == wire.ScopeGroup
	}
	if disturbs(e) {
		j.noteFault(e, e.Action.Endless)
	}
}

func (j *recoveryJudge) noteFault(e *wire.Event, endless bool) {
	if j.lastFault, j.endless = e.Seq, endless; j.firstFault == 0 {
		j.firstFault, j.firstFaultAt = e.Seq, e.At
	}
	if !endless {
		j.patience.gaps = 0
		j.lastBounded, j.faultsEnd = e.Seq, max(j.faultsEnd, e.At+finiteWait(e))
	}
}

// afterFaults reports whether the event seq came after the faults, or after they were as they will stay.
func (j *recoveryJudge) afterFaults(seq uint64) bool {
	return seq > j.lastFault || seq > j.lastBounded && j.recovering > j.lastBounded && seq > j.recovering
}

// produces reports whether the clients are judged as producers: they have nothing to consume.
func (j *recoveryJudge) produces() bool {
	if j.workload != nil {
		return j.workload.Op == wire.Publish
	}
	return (j.account.PutIn == 0 || j.implied) && j.account.Consumed.Entities == 0 && j.producer.sent > 0
}

// standing is where the clients stand.
type standing struct {
	// recovered says that the evidence is in, since the run time at.
	recovered bool
	at        time.Duration
	// left says what work is left, if any is. It completes "The client exited, with ...".
	left string
	// doubt says why a client that stops now can't be blamed, and what to do about it.
	doubt string
	// hopeless says that waiting will not remove the doubt.
	hopeless bool
}

func (j *recoveryJudge) standing(now time.Duration) standing {
	if j.produces() {
		return j.producerStanding()
	}
	return j.consumerStanding(now)
}

// owes reports whether patience is running. It is cheap, since it is asked at every event.
func (j *recoveryJudge) owes() bool {
	if j.produces() {
		return j.producerOwes()
	}
	return j.consumerOwes()
}

// overdue returns the failure that time alone has brought by now, if there is one.
func (j *recoveryJudge) overdue(now time.Duration) (f Finding, late bool) {
	deadline, target := j.patience.deadline(), j.target()
	if now <= min(deadline, target) || !j.owes() {
		return f, false
	}
	s := j.standing(now)
	if s.recovered || s.doubt != "" {
		return f, false
	}
	f = Finding{Events: evidence(j.lastFault, j.lastClose, j.consumer.lastFed, j.consumer.lastDelivery, j.patience.lastProgress)}
	if target < deadline {
		f.Cause, f.Summary = "too-slow", fmt.Sprintf("The client had not recovered within %s, with %s.", units.Seconds(j.Within), s.left)
		f.Marks, f.Advice = []Mark{{target, "still not recovered"}}, "Shorten the client's timeouts and its back-off, or allow it more with --set within."
		return f, true
	}
	waited := units.Seconds(j.patience.allowed())
	if f.Cause, f.Advice = j.diagnose(); j.Patience > 0 {
		f.Advice += " This run had a patience of " + units.Seconds(j.Patience) + ", which may be below the SDK's own timeouts."
	}
	f.Summary = fmt.Sprintf("The client got nothing done for %s, with %s.", waited, s.left)
	f.Marks = []Mark{{deadline, "still nothing after " + waited}}
	return f, true
}

// target is when the user's own limit on the recovery runs out.
func (j *recoveryJudge) target() time.Duration {
	if j.Within == 0 || j.recovering <= j.lastBounded && (j.lastBounded == 0 || j.patience.held > 0) {
		return wire.Forever
	}
	return j.recoveryStart() + j.Within + j.patience.gaps
}

// recoveryStart is when the last fault ended or, for faults that stay, when the fresh messages went in.
func (j *recoveryJudge) recoveryStart() time.Duration {
	if j.lastBounded == 0 {
		return j.recoveringAt
	}
	return j.faultsEnd
}

func (j *recoveryJudge) diagnose() (cause, advice string) {
	switch totals := j.duty(); {
	case j.produces():
		return "stopped-publishing", "After a failed or a lost publish, connect again and go on. Give every send a timeout."
	case totals.Destroyed > 0:
		return "destroyed", destroyedAdvice
	case committedNone(totals):
		return "unsettled", "Its SDK fetched the messages, and nothing committed them: the loop that handles them may have stopped. " + noCommitsAdvice
	case j.consumer.lastDelivery > max(j.lastFault, j.patience.lastProgress):
		return "unsettled", "It was given messages and did not settle them. If its handler is only slow, allow it more with --set patience."
	default:
		return "stopped-consuming", "After an error, a closed link or a lost reply, subscribe and poll again. A heartbeat alone takes no message."
	}
}

// ended decides on a client that has exited, or has said that it is done.
func (j *recoveryJudge) ended(e *wire.Event) {
	c := j.clients[e.Client]
	if c == nil || e.Kind == wire.Done && !c.embedded {
		return // a driver's word changes nothing, and its exit follows
	}
	c.exited = true
	for _, other := range j.clients {
		if !other.exited && !j.runsUntilStopped() {
			return
		}
	}
	if c.embedded {
		return // the test may leave it running, so the rest is decided at the end
	}
	j.decide(e, "exited", e.Status == "" && !j.consumesUntilStopped && !j.runsUntilStopped())
}

func (j *recoveryJudge) runsUntilStopped() bool {
	return j.workload != nil && j.workload.Count == 0 && !j.implied
}

// finishedTest reports whether the clients run in a test that has said that they are done.
func (j *recoveryJudge) finishedTest() bool {
	c := j.clients[0]
	return c != nil && c.embedded && c.exited
}

// hungUp reports whether clients that have no process to watch have closed all their connections.
func (j *recoveryJudge) hungUp() bool {
	c := j.clients[0]
	return j.conns == 0 && (j.finishedTest() || (c == nil || c.embedded) && j.hungUpAt > 0)
}

func (j *recoveryJudge) stop(e *wire.Event) {
	if j.hungUp() {
		j.decide(e, "closed its connections", true)
	}
	if j.stopped = true; j.verdict == nil && len(j.findings) == 0 {
		j.checkLosses()
	}
}

// decide gives the verdict on clients that will do no more. mayFinish says that they are
// free to end once they have finished all that they were given.
func (j *recoveryJudge) decide(e *wire.Event, how string, mayFinish bool) {
	s := j.standing(e.At)
	switch {
	case s.recovered:
	case mayFinish && j.finishedAll():
		j.verdict = &Result{Verdict: Pass, Reason: "The client finished all that it was given, and " + how + ".", Decided: true}
	case s.doubt != "" || s.left == "" || j.implied && !j.owes():
		j.verdict = new(j.unproven(s))
	default:
		j.fail(Finding{
			Summary: fmt.Sprintf("The client %s%s, with %s.", how, when(j.firstFault != 0, " after the fault"), s.left),
			Cause:   "quit",
			Events:  evidence(j.lastFault, j.lastClose, j.patience.lastProgress, e.Seq),
			Advice:  "Treat an error or a closed connection as a reason to connect again, and not to stop. If a supervisor restarts it, pass --restart.",
		})
		return
	}
	j.checkLosses()
}

func (j *recoveryJudge) finishedAll() bool {
	if j.produces() {
		return j.producerFinished()
	}
	return j.consumerFinished()
}

// unproven is the result for clients that have neither recovered nor failed.
func (j *recoveryJudge) unproven(s standing) Result {
	r := Result{Verdict: Inconclusive, Reason: s.doubt, Decided: s.hopeless}
	switch {
	case s.doubt != "":
	case j.implied && !j.owes():
		r.Reason, r.Empty = "No work was left after a fault.", true
	case s.left != "":
		r.Reason = fmt.Sprintf("The run ended before the client had recovered, with %s. Lengthen the duration.", s.left)
	case j.recovering == 0:
		r.Reason = "The faults were not over, so the recovery never began."
	default:
		r.Reason = "No message was finished after the last fault. With --upstream, keep messages coming, or name a producer with --feed."
	}
	return r
}

// quietEnd is how long the run goes on for clients that have hung up by themselves, and for
// a producer whose next publishes may still show a repeat or a change of order.
const quietEnd = 3 * time.Second

func (j *recoveryJudge) Pending(since time.Duration) time.Duration {
	if j.verdict != nil || len(j.findings) > 0 {
		return 0
	}
	s := j.standing(max(since, j.patience.clock.asOf))
	switch {
	case s.recovered && j.produces() && !j.implied && !j.hungUp() && !j.finishedTest():
		return s.at + quietEnd
	case s.recovered || s.hopeless || !j.owes() || j.finishedTest() && (j.conns == 0 || j.finishedAll()):
		return 0
	case j.hungUp():
		return min(j.patience.deadline(), j.hungUpAt+quietEnd)
	default:
		// Just past the deadline, so that the failure is there when the wait ends.
		return min(j.patience.deadline(), j.target(), j.patience.limit(since), j.returnedAt()) + time.Millisecond
	}
}

func (j *recoveryJudge) Result(now time.Duration) Result {
	if f, late := j.overdue(now); len(j.findings) > 0 || late && j.verdict == nil && !j.stopped {
		r := j.result("", "", f)
		if len(j.findings) > 0 {
			r = j.result("", "")
		}
		r.Decided = true
		return r
	}
	if j.account.Overflowed || j.overflowed {
		return Result{Verdict: Inconclusive, Reason: "It reached the limit of messages or clients that it can follow."}
	}
	if j.verdict != nil {
		return *j.verdict
	}
	s := j.standing(now)
	switch {
	case s.recovered:
		return j.passed(s)
	case j.finishedTest() && j.finishedAll():
		return Result{Verdict: Pass, Reason: "The client finished all that it was given.", Decided: true}
	default:
		s.hopeless = s.hopeless || s.doubt != "" && j.owes() && now > j.patience.deadline()
		return j.unproven(s)
	}
}

func (j *recoveryJudge) passed(s standing) Result {
	if j.implied {
		return Result{Verdict: Pass, Reason: "The client went on with its work after the faults.", Decided: true}
	}
	took := max(0, s.at-j.recoveryStart()-j.patience.gaps)
	r := Result{Verdict: Pass, Reason: "Recovered in " + units.Seconds(took) + ".", Recovery: &took, Decided: true}
	if j.firstFault == 0 {
		r.Reason = "With no fault, it did its work in " + units.Seconds(took) + "."
	} else if idle := j.patience.longestIdle; j.Within == 0 && j.Slow > 0 && idle > j.Slow {
		r.Verdict, r.Findings = Warn, []Finding{{
			Summary: fmt.Sprintf("The client recovered, but slowly: it took %s, and at one point got nothing done for %s.", units.Seconds(took), units.Seconds(idle)),
			Cause:   "slow",
			Events:  evidence(j.lastFault, j.patience.lastProgress),
			Advice:  "If that is too long for you, shorten its timeouts and its back-off, and enforce a target with --set within.",
		}}
	}
	return r
}
