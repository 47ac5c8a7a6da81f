package assertions

import (
	"cmp"
	"slices"

	"github.com/skewproxy/skewproxy/wire"
)

// callEvidence matches the publishes and settlements that drivers report with those seen on the
// wire. Commits to a log are left out, because they name no message.
type callEvidence struct {
	limits      *ledger
	operations  map[operationKey]*operation
	settlements map[settlementName]*operation // settlements, by the wire's names for their message
	pending     map[uint64][]pendingOperation // by the request that awaits a reply
	usage       map[operationKey]*usage       // by client and operation
	txns        transactions
	succeeded   []*operation
	// openPublishes counts the open calls of each publish. lastShutdown holds each client's last
	// successful shutdown call.
	openPublishes map[*operation]int
	lastShutdown  map[int]uint64
	// decoded says that the traffic is understood, and faulted that a fault fired.
	decoded, faulted bool
}

type operationKey struct {
	client int
	op     wire.Op
	digest string
}

type settlementName struct {
	client                       int
	proxy, entity, message, lock string
}

// operation is one client's publishing or settling of one message, over all attempts.
type operation struct {
	usage *usage
	// accepted counts the attempts that reached the broker and that it did not refuse.
	accepted int
	// excused says that the client could not have known of the failure, or reported it to its
	// caller.
	excused bool
	// The Seq of the last attempt, of the last refusal that the client saw, and of the call's
	// successful end.
	attempt, refusal, success uint64
	code, call                string
	client                    int
	start                     uint64 // of its last call
	// txns holds the transactions that it was sent in. Those attempts count once one is committed.
	txns []*transaction
	// successes counts the calls that ended well, and failure is the Seq of the last that did not.
	successes int
	failure   uint64
	// unreported is the operation as it stood when the message came again, if a settlement had
	// failed by then and the driver had not yet said how its call ended.
	unreported *operation
}

// toJudge returns op, or the earlier settlement that one of op's successes belongs to. A redelivery
// can overtake the driver's report, and then there are more successes than the broker accepted.
func (op *operation) toJudge() *operation {
	if op.unreported == nil || op.accepted == 0 || op.successes <= op.accepted {
		return op
	}
	earlier := *op.unreported
	earlier.success, earlier.call, earlier.excused = op.success, op.call, op.excused
	return &earlier
}

type pendingOperation struct {
	*operation
	reached bool
}

// usage describes one client's publishes, or its settlements, as a whole.
type usage struct {
	seen bool
	// untraceable says that attempts can't all be matched to calls: one asked for no reply, or did
	// not identify its message.
	untraceable bool
	lastError   uint64 // its last error that named no message
}

func newCallEvidence(limits *ledger) callEvidence {
	return callEvidence{
		limits: limits, operations: map[operationKey]*operation{}, settlements: map[settlementName]*operation{},
		pending: map[uint64][]pendingOperation{}, usage: map[operationKey]*usage{},
		txns: newTransactions(limits), openPublishes: map[*operation]int{}, lastShutdown: map[int]uint64{},
	}
}

// lacksEvidence reports whether nothing on the wire supports the success that the SDK reported for
// op.
func (ev *callEvidence) lacksEvidence(op *operation) bool {
	if op.accepted > 0 && op.committed() || op.excused || op.usage.untraceable {
		return false
	}
	return op.usage.seen || ev.decoded && !ev.faulted
}

// committed reports whether op needed no commit, or a commit that may have succeeded reached the
// broker before the SDK reported success.
func (op *operation) committed() bool {
	return len(op.txns) == 0 || slices.ContainsFunc(op.txns, func(t *transaction) bool {
		return t.faked || (t.state == txnCommitted || t.state == txnUnknown) && (op.success == 0 || t.arrived < op.success)
	})
}

// shownRefusal returns the last refusal of op, or of its commit, that the client was shown.
func (op *operation) shownRefusal() (seq uint64, code string) {
	if n := len(op.txns); n > 0 && op.txns[n-1].refusal > op.refusal {
		return op.txns[n-1].refusal, op.txns[n-1].code
	}
	return op.refusal, op.code
}

func (ev *callEvidence) observe(e *wire.Event) {
	ev.txns.observe(e)
	if e.Kind == wire.Blind {
		ev.limits.unsure("Some traffic was not understood: %s", e.Note)
	}
	if e.Kind == wire.Traffic {
		ev.decoded = ev.decoded || e.Op != wire.Connect && e.Op != wire.Close && e.Op != wire.Other
		ev.faulted = ev.faulted || len(e.Faults) > 0
	}
	switch {
	case e.Is(wire.Deliver, wire.Reply):
		ev.deliver(e)
	case endsClient(e):
		ev.excuseAll(e.Client)
	case e.Kind == wire.Call && e.Op == wire.Close && e.Side == wire.Reply && e.Code == "":
		ev.lastShutdown[e.Client] = e.Ref
	case e.Kind == wire.Call && e.Op == wire.Publish && e.Side == wire.Request:
		ev.callStarted(e)
	case e.Op != wire.Publish && e.Op != wire.Settle:
	case e.Kind == wire.Call && e.Side == wire.Reply:
		ev.callEnded(e)
	case e.Is(e.Op, wire.Request):
		ev.request(e)
	case e.Is(e.Op, wire.Reply):
		ev.reply(e)
	}
}

func (ev *callEvidence) usageOf(client int, op wire.Op) *usage {
	key := operationKey{client: client, op: op}
	if ev.usage[key] == nil {
		ev.usage[key] = &usage{}
	}
	return ev.usage[key]
}

// operationFor returns nil for a message without a digest, and past the limit.
func (ev *callEvidence) operationFor(key operationKey) *operation {
	if ev.operations[key] == nil && key.digest != "" && ev.limits.room(len(ev.operations), "messages") {
		ev.operations[key] = &operation{usage: ev.usageOf(key.client, key.op), client: key.client}
	}
	return ev.operations[key]
}

// settlementNames returns the ways in which a settlement may name an item's message.
func settlementNames(e *wire.Event, item *wire.Item) (names []settlementName) {
	if item.Lock != "" {
		names = append(names, settlementName{client: e.Client, proxy: e.Proxy, lock: item.Lock, message: item.Message})
	}
	if item.Message != "" {
		names = append(names, settlementName{client: e.Client, proxy: e.Proxy, entity: e.EntityOf(item), message: item.Message})
	}
	return names
}

func (ev *callEvidence) deliver(e *wire.Event) {
	if e.Log || e.OneWay {
		return
	}
	for i := range e.Items {
		key := operationKey{e.Client, wire.Settle, e.Items[i].Digest}
		switch old := ev.operations[key]; {
		case old == nil || old.accepted > 0:
		case old.success != 0:
			delete(ev.operations, key) // settling this delivery can't justify the success reported for the last
		case old.attempt > old.failure && old.unreported == nil:
			old.unreported = new(*old)
		}
		op := ev.operationFor(key)
		for _, name := range settlementNames(e, &e.Items[i]) {
			if op != nil && ev.limits.room(len(ev.settlements), "messages") {
				ev.settlements[name] = op
			}
		}
	}
}

// find returns the operation that an item of a request is an attempt at, or nil.
func (ev *callEvidence) find(e *wire.Event, item *wire.Item) *operation {
	if e.Op == wire.Publish {
		return ev.operationFor(operationKey{e.Client, e.Op, item.Digest})
	}
	for _, name := range settlementNames(e, item) {
		if op := ev.settlements[name]; op != nil {
			return op
		}
	}
	return nil
}

func (ev *callEvidence) request(e *wire.Event) {
	u := ev.usageOf(e.Client, e.Op)
	u.seen = true
	u.untraceable = u.untraceable || e.OneWay && e.Txn == "" || len(e.Items) == 0
	txn := ev.txns.join(e)
	pending := make([]pendingOperation, len(e.Items))
	for i := range e.Items {
		op := ev.find(e, &e.Items[i])
		if op == nil {
			u.untraceable = true
			continue
		}
		op.attempt = e.Seq
		// A settlement call returns before its transaction ends, so its success says nothing about
		// the commit.
		if txn != nil && e.Op == wire.Publish && !slices.Contains(op.txns, txn) {
			op.txns = append(op.txns, txn)
		}
		pending[i] = (pendingOperation{op, e.Reaches() || !e.Action.Covers(i)})
		if pending[i].reached {
			op.accepted++
		}
	}
	if !e.OneWay && ev.limits.room(len(ev.pending), "requests") {
		ev.pending[e.Seq] = pending
	}
}

// reply records the broker's reply, or one that the proxy forged.
func (ev *callEvidence) reply(e *wire.Event) {
	pending, answered := ev.pending[e.Ref], true
	for i := range pending {
		op := &pending[i]
		if op.operation == nil {
			continue
		}
		refusal, code, listed := ev.answerFor(e, pending, i)
		switch {
		case !listed:
			answered = false
		case refusal == wire.Accepted:
			op.excused = op.excused || e.Forged || !op.reached
		default:
			if op.reached && !e.Forged {
				op.accepted--
				op.reached = false
			}
			if e.Reaches() {
				op.refusal, op.code = e.Seq, cmp.Or(code, refusal.String())
			}
		}
	}
	if answered {
		delete(ev.pending, e.Ref)
	}
}

// answerFor finds what a reply says of its request's item i. A reply to a batch
// that a fault split lists only its own part.
func (ev *callEvidence) answerFor(e *wire.Event, pending []pendingOperation, i int) (_ wire.Refusal, code string, listed bool) {
	if len(e.Items) == len(pending) {
		refusal, code := e.RefusalOf(&e.Items[i])
		return refusal, code, true
	}
	for k := range e.Items {
		if ev.find(e, &e.Items[k]) == pending[i].operation {
			refusal, code := e.RefusalOf(&e.Items[k])
			return refusal, code, true
		}
	}
	return e.Refusal, e.Code, len(e.Items) == 0
}

// callEnded records the end of a call, or an error that the SDK reported outside a call.
func (ev *callEvidence) callEnded(e *wire.Event) {
	if len(e.Items) == 0 {
		if e.Code != "" {
			ev.usageOf(e.Client, e.Op).lastError = e.Seq
		}
		return
	}
	key := operationKey{e.Client, e.Op, e.Items[0].Digest}
	op := ev.operations[key]
	if e.Op == wire.Publish {
		op = ev.operationFor(key)
	}
	ev.openPublishes[op]--
	if e.Ref == 0 || ev.openPublishes[op] <= 0 {
		delete(ev.openPublishes, op)
	}
	switch {
	case op == nil:
	case e.Ref == 0:
		op.excused = true
	case e.Code != "":
		op.failure, op.unreported = e.Seq, nil
	default:
		if op.successes++; op.success == 0 {
			op.success, op.call = e.Seq, callName(e)
			ev.succeeded = append(ev.succeeded, op)
		}
	}
}

// callStarted records the start of a publish call.
func (ev *callEvidence) callStarted(e *wire.Event) {
	if len(e.Items) == 0 {
		return
	}
	if op := ev.operationFor(operationKey{e.Client, e.Op, e.Items[0].Digest}); op != nil {
		op.start, op.call = e.Seq, callName(e)
		ev.openPublishes[op]++
	}
}

// excuseAll excuses the unsent operations of a client that a fault has ended, since they may have
// been queued. A refusal that it had already hidden still counts.
func (ev *callEvidence) excuseAll(client int) {
	for _, op := range ev.operations {
		if op.client == client {
			op.excused = op.excused || op.attempt == 0 && op.success != 0
			delete(ev.openPublishes, op)
		}
	}
}

// callName is how a finding names a driver's call: "send(m1)".
func callName(e *wire.Event) string {
	name := cmp.Or(e.Native, e.Op.String())
	if len(e.Items) > 0 && e.Items[0].Message != "" {
		name += "(" + e.Items[0].Message + ")"
	}
	return name
}
