package assertions

import (
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/account"
	"github.com/skewproxy/skewproxy/wire"
)

// recovers checks that the clients work again after the faults. It counts the messages, and tracks
// when the faults acted.
//
// It passes when a consumer has finished its backlog and the fresh messages put in after the last
// fault (recovers_consumer.go), or when a producer's later publish is stored
// (recovers_producer.go). A slow recovery is a warning. It fails when a client with work left
// exits, makes no progress for too long (recovers_patience.go) or exceeds within, and when messages
// were destroyed or skipped. It is inconclusive when the run ends before either, or when the client
// seems to be set up for other messages. recovers_verdict.go decides.
//
// A scenario that does not list recovers gets a lenient, implied form. Then no fresh messages are
// fed, and any work finished after the last fault is enough.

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

// Imply switches to the lenient form, for a scenario that does not list recovers.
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
	// lastBounded is the last event disturbed by a fault that ends, and faultsEnd is when its
	// effect ended.
	lastBounded uint64
	faultsEnd   time.Duration
	endless     bool // lastFault came from a fault that never ends
	// recovering is the last Recovering event, and recoveringAt its time.
	recovering     uint64
	recoveringAt   time.Duration
	lastClose      uint64
	clientClosedAt time.Duration // when a client last closed a connection itself, or 0 if one was cut or opened since
	met, stopped   bool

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
	before, confirmed := j.totals(), j.account.Confirmed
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

// note records the state that consumers and producers share.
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
		// Work that a process finishes while it is being stopped does not show that its replacement
		// works.
		if c := j.clients[e.Client]; c != nil && c.signalled {
			j.noteFault(e, false)
		}
	case wire.Recovering:
		j.recovering, j.recoveringAt = e.Seq, e.At
		if j.lastBounded == 0 {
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
		j.conns, j.clientClosedAt = j.conns+1, 0
	case e.Op == wire.Close && e.Scope == wire.ScopeConnection:
		j.conns, j.clientClosedAt = max(0, j.conns-1), 0
		if e.Side == wire.Request {
			j.clientClosedAt = e.At
		}
	}
	if e.Op == wire.Close && e.Ref == 0 {
		j.lastClose = e.Seq
	}
	if e.Action.Verb == wire.Disconnect && e.Action.How != wire.BySilence {
		j.clientClosedAt = 0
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
	j.lastFault, j.endless = e.Seq, endless
	if j.firstFault == 0 {
		j.firstFault, j.firstFaultAt = e.Seq, e.At
	}
	if !endless {
		j.patience.gaps = 0
		j.lastBounded, j.faultsEnd = e.Seq, max(j.faultsEnd, e.At+finiteWait(e))
	}
}

// afterFaults reports whether the event seq came after the last fault. If only endless faults
// remain, it is enough that it came after the recovery phase began.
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
