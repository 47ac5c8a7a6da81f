package assertions

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// worker is what idle-hang knows of one client.
//
// Its idle clock runs only while the client waits for nothing that is sure to
// come: neither a reply from the broker, nor an event that a fault keeps back.
type worker struct {
	judge *idleJudge
	intake
	detours detours

	debts                                       []*debt
	publishing, consuming, membership, coverage *debt

	idled, asOf time.Duration // the idle clock read idled at asOf
	waits       int
	flights     map[uint64]flight
	keptBack    map[uint64]bool
	// conns says of each open connection whether a fault has lost something on
	// it, after which no reply on it is sure to come.
	conns map[uint64]bool

	armed, spawned       bool // it has been on the wire; its process is ours to watch
	gone, done           bool // it has exited; its driver has finished its workload
	lastFault, lastClose uint64
	lastInVain           bool // its last request was on a connection that had stopped answering
	lastRequest          Mark
}

// flight is a request that awaits its reply.
type flight struct {
	conn  uint64
	link  string
	op    wire.Op
	queue queueID
	node  *logNode
	count int
	due   time.Duration // when the broker should have answered
}

func newWorker(j *idleJudge) *worker {
	return &worker{judge: j, intake: newIntake(), detours: detours{}, flights: map[uint64]flight{}, keptBack: map[uint64]bool{}, conns: map[uint64]bool{}}
}

func (w *worker) idle(now time.Duration) time.Duration {
	if w.waits > 0 {
		return w.idled
	}
	return w.idled + now - w.asOf
}

func (w *worker) observe(e *wire.Event) {
	switch e.Kind {
	case wire.Traffic:
		w.traffic(e)
	case wire.Released:
		w.release(e)
	case wire.Stalled:
		w.stalled(e)
	case wire.Started:
		w.spawned = true
	case wire.Done:
		w.done = true
	case wire.Exited:
		w.exit(e)
	}
}

func (w *worker) traffic(e *wire.Event) {
	if e.Side == wire.Request && e.Op != wire.Close {
		w.armed, w.gone = true, w.gone && w.spawned
		w.arm(e.At)
		w.lastRequest, w.lastInVain = Mark{e.At, e.Native}, inOrder(e) && w.conns[e.Conn]
	}
	if inOrder(e) && w.conns[e.Conn] && (e.Side == wire.Request || !e.Reaches()) {
		return // trying again where nothing more comes is no progress
	}
	if e.Op == wire.Connect && e.OneWay {
		w.conns[e.Conn] = false
	}
	if len(e.Faults) > 0 {
		w.lastFault = e.Seq
	}
	if e.Side == wire.Request {
		w.request(e)
	} else {
		w.reply(e)
	}
	if end := closing(e); end != nil {
		w.closed(end, e.Op == wire.Close)
	}
	w.suffer(e)
	w.detours.observe(e, w.judge)
}

// inOrder reports whether e's connection answers in order, as a node of a log's
// cluster does. After one lost reply, no other comes.
func inOrder(e *wire.Event) bool { return e.Ordered }

func (w *worker) request(e *wire.Event) {
	if e.Op != wire.Close {
		w.serve(w.membership, e)
	}
	if e.Op == wire.Publish {
		w.published(e)
	}
	node := w.asked(e)
	if e.OneWay || e.Op == wire.Close || !answered(e) || !w.judge.room(len(w.flights), "requests") {
		if e.Op == wire.Publish && e.Reaches() {
			w.judge.count(e, e.Count)
		}
		return
	}
	if w.conns[e.Conn] {
		w.grant(e.Wait+w.judge.replyTimeout-w.judge.after, e)
		return
	}
	f := flight{e.Conn, e.Link, e.Op, queueID{e.Proxy, e.Entity}, node, e.Count, e.At + e.Wait}
	w.flights[e.Seq] = f
	w.tally(f, 1)
}

func (w *worker) published(e *wire.Event) {
	if w.publishing != nil {
		w.judge.served++
		w.serve(w.publishing, e)
	}
}

// tally counts a flight in or out. A poll holds up only the debts that it serves.
func (w *worker) tally(f flight, n int) {
	if f.op != wire.Poll {
		w.waits += n
		return
	}
	if w.polls[f.queue] += n; w.polls[f.queue] == 0 {
		delete(w.polls, f.queue)
	}
	if f.node != nil {
		f.node.polls += n
	}
}

func (w *worker) land(seq uint64) flight {
	f, ok := w.flights[seq]
	if ok {
		delete(w.flights, seq)
		w.tally(f, -1)
	}
	return f
}

func (w *worker) reply(e *wire.Event) {
	f := w.flights[e.Ref]
	if !e.Action.Kept() || !e.Reaches() {
		w.land(e.Ref)
	} else if _, ok := w.flights[e.Ref]; ok { // it is in flight until it is released
		delete(w.flights, e.Ref)
		w.flights[e.Seq] = f
	}
	w.judge.count(e, f.count)
	if e.Op == wire.Publish {
		w.serve(w.publishing, e)
	}
	w.answered(e)
}

func (w *worker) release(e *wire.Event) {
	if e.Side == wire.Reply {
		w.land(e.Ref)
	}
	if w.keptBack[e.Ref] {
		delete(w.keptBack, e.Ref)
		w.waits--
	}
}

// suffer gives the client the time that a fault or the broker has cost it.
func (w *worker) suffer(e *wire.Event) {
	if _, flying := w.flights[e.Seq]; e.Action.Kept() && !flying {
		w.keptBack[e.Seq] = true
		w.waits++
	}
	switch lost := e.Action.Verb == wire.Drop || e.Action.How == wire.BySilence; {
	case e.Action.Verb == wire.Drop && inOrder(e) && e.OneWay:
	case lost && (e.Op != wire.Deliver || inOrder(e)) || e.Action.How == wire.BySilence:
		w.lose(e)
	case !e.Reaches() && e.Action.Verb != wire.Fake && e.Op != wire.Deliver, e.Refused() && e.Op != wire.Close:
		w.grant(0, e)
	}
	if wait := imposedWait(e); wait > 0 {
		w.postpone(wait, e)
	}
}

func (w *worker) stalled(e *wire.Event) {
	if e.Wait < wire.Forever {
		w.postpone(e.Wait, e)
		return
	}
	w.lose(e)
}

// lose is for a connection on which the client may wait in vain.
func (w *worker) lose(e *wire.Event) {
	w.conns[e.Conn] = true
	wait := e.Wait
	if wait >= wire.Forever {
		wait = 0
	}
	for seq, f := range w.flights {
		if f.conn == e.Conn {
			wait = max(wait, f.due-e.At)
			w.land(seq)
		}
	}
	w.grant(wait+w.judge.replyTimeout-w.judge.after, e)
}

// grant starts every wait afresh, and later by extra. A client that is being
// refused is trying, and not idle.
func (w *worker) grant(extra time.Duration, e *wire.Event) {
	for _, d := range w.debts {
		if d.node == "" || e.Node == "" || d.node == e.Node {
			d.from, d.since = max(d.from, w.idle(e.At)+min(max(extra, 0), wire.Forever)), e.At
		}
	}
}

// postpone takes a wait that was imposed on the client off its debts.
func (w *worker) postpone(wait time.Duration, e *wire.Event) {
	for _, d := range w.debts {
		if d.node == "" || e.Node == "" || d.node == e.Node {
			d.from = max(d.from, min(d.from, w.idle(e.At))+wait)
		}
	}
}

// closed is for a Close, or for a disconnect whose Close is yet to come.
func (w *worker) closed(e *wire.Event, final bool) {
	if e.Side == wire.Reply && e.Scope != wire.ScopeGroup && (e.Ref == 0 || e.Forged) {
		w.lastClose = e.Seq
		w.grant(0, e)
	}
	for seq, f := range w.flights {
		if f.conn == e.Conn && e.Scope == wire.ScopeConnection || (linkID{f.conn, f.link}).closedBy(e) {
			w.land(seq)
		}
	}
	w.unlinked(e)
	if e.Scope != wire.ScopeConnection || !final {
		return
	}
	delete(w.conns, e.Conn)
	if len(w.conns) == 0 && e.Side == wire.Request {
		w.group = ""
		// With no process to watch, a client that hangs up may have ended.
		w.gone = w.gone || !w.spawned
	}
}

func (w *worker) exit(e *wire.Event) {
	w.gone = true
	if w.armed && !w.done && w.judge.consumesUntilStopped {
		w.judge.fail(Finding{
			Summary: fmt.Sprintf("Client %d exited, though it is declared to consume until it is stopped.", e.Client),
			Cause:   "stopped-consuming",
			Events:  evidence(w.lastFault, w.lastClose, e.Seq),
			Advice:  "Treat a transient error as a reason to subscribe again, and not to stop.",
		})
	}
}

// starved reports whether the broker has kept the client waiting for longer than a hang takes.
func (w *worker) starved(now time.Duration) bool {
	for _, f := range w.flights {
		if !w.gone && len(w.debts) > 0 && w.waits > 0 && now > f.due+max(w.judge.after, w.judge.replyTimeout) {
			return true
		}
	}
	return false
}
