package assertions

import (
	"cmp"
	"slices"

	"github.com/skewproxy/skewproxy/wire"
)

// callEvidence joins what drivers say of their publishes and settlements with what
// the wire shows of them. A log's commits name no message, and are left out.
type callEvidence struct {
	limits     *ledger
	operations map[operationKey]*operation
	named      map[settlementName]*operation // settlements, by the wire's names for their message
	asked      map[uint64][]askedOperation   // by the request that awaits a reply
	usage      map[operationKey]*usage       // by client and operation
	txns       transactions
	claimed    []*operation
	// unended holds the publishes whose calls are open, and closed each client's last shutdown that succeeded.
	unended map[*operation]int
	closed  map[int]uint64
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
	// taken counts the attempts that reached the broker and that it did not refuse.
	taken int
	// excused says that the client had no way to know, or did tell its caller.
	excused bool
	// The last attempt, the last refusal shown, and the call's successful end.
	attempt, refusal, claim uint64
	code, call              string
	client                  int
	start                   uint64 // of its last call
	// txns holds the transactions that it was sent in. Those attempts count once one is committed.
	txns []*transaction
}

type askedOperation struct {
	*operation
	reached bool
}

// usage is how a client does one operation.
type usage struct {
	seen bool
	// untraceable says that an attempt may pass unnoticed: one got no reply by
	// design, or did not show its message.
	untraceable bool
	warned      uint64 // its last error that named no message
}

func newCallEvidence(limits *ledger) callEvidence {
	return callEvidence{
		limits: limits, operations: map[operationKey]*operation{}, named: map[settlementName]*operation{},
		asked: map[uint64][]askedOperation{}, usage: map[operationKey]*usage{},
		txns: newTransactions(limits), unended: map[*operation]int{}, closed: map[int]uint64{},
	}
}

// unfounded reports whether nothing that the client saw supports its claim.
func (ev *callEvidence) unfounded(op *operation) bool {
	if op.taken > 0 && op.committed() || op.excused || op.usage.untraceable {
		return false
	}
	return op.usage.seen || ev.decoded && !ev.faulted
}

// committed reports whether op needed no commit, or one that may have worked had
// reached the broker by the time that the SDK claimed success.
func (op *operation) committed() bool {
	return len(op.txns) == 0 || slices.ContainsFunc(op.txns, func(t *transaction) bool {
		return t.faked || (t.state == txnCommitted || t.state == txnUnknown) && (op.claim == 0 || t.arrived < op.claim)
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
		ev.closed[e.Client] = e.Ref
	case e.Kind == wire.Call && e.Op == wire.Publish && e.Side == wire.Request:
		ev.start(e)
	case e.Op != wire.Publish && e.Op != wire.Settle:
	case e.Kind == wire.Call && e.Side == wire.Reply:
		ev.report(e)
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
		if old := ev.operations[key]; old != nil && old.claim != 0 && old.taken == 0 {
			delete(ev.operations, key) // settling this delivery can't make the earlier claim true
		}
		op := ev.operationFor(key)
		for _, name := range settlementNames(e, &e.Items[i]) {
			if op != nil && ev.limits.room(len(ev.named), "messages") {
				ev.named[name] = op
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
		if op := ev.named[name]; op != nil {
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
	asked := make([]askedOperation, len(e.Items))
	for i := range e.Items {
		op := ev.find(e, &e.Items[i])
		if op == nil {
			u.untraceable = true
			continue
		}
		op.attempt = e.Seq
		// A settlement's call returns before its transaction ends, and claims nothing about that.
		if txn != nil && e.Op == wire.Publish && !slices.Contains(op.txns, txn) {
			op.txns = append(op.txns, txn)
		}
		asked[i] = (askedOperation{op, e.Reaches() || !e.Action.Covers(i)})
		if asked[i].reached {
			op.taken++
		}
	}
	if !e.OneWay && ev.limits.room(len(ev.asked), "requests") {
		ev.asked[e.Seq] = asked
	}
}

// reply takes the broker's answer, or one that the proxy made up in its place.
func (ev *callEvidence) reply(e *wire.Event) {
	asked, answered := ev.asked[e.Ref], true
	for i := range asked {
		op := &asked[i]
		if op.operation == nil {
			continue
		}
		refusal, code, listed := ev.answerFor(e, asked, i)
		switch {
		case !listed:
			answered = false
		case refusal == wire.Accepted:
			op.excused = op.excused || e.Forged || !op.reached
		default:
			if op.reached && !e.Forged {
				op.taken--
				op.reached = false
			}
			if e.Reaches() {
				op.refusal, op.code = e.Seq, cmp.Or(code, refusal.String())
			}
		}
	}
	if answered {
		delete(ev.asked, e.Ref)
	}
}

// answerFor finds what a reply says of its request's item i. A reply to a batch
// that a fault split lists only its own part.
func (ev *callEvidence) answerFor(e *wire.Event, asked []askedOperation, i int) (_ wire.Refusal, code string, listed bool) {
	if len(e.Items) == len(asked) {
		refusal, code := e.RefusalOf(&e.Items[i])
		return refusal, code, true
	}
	for k := range e.Items {
		if ev.find(e, &e.Items[k]) == asked[i].operation {
			refusal, code := e.RefusalOf(&e.Items[k])
			return refusal, code, true
		}
	}
	return e.Refusal, e.Code, len(e.Items) == 0
}

// report takes the end of a call, or an error that the SDK announced.
func (ev *callEvidence) report(e *wire.Event) {
	if len(e.Items) == 0 {
		if e.Code != "" {
			ev.usageOf(e.Client, e.Op).warned = e.Seq
		}
		return
	}
	key := operationKey{e.Client, e.Op, e.Items[0].Digest}
	op := ev.operations[key]
	if e.Op == wire.Publish {
		op = ev.operationFor(key)
	}
	ev.unended[op]--
	if e.Ref == 0 || ev.unended[op] <= 0 {
		delete(ev.unended, op)
	}
	switch {
	case op == nil:
	case e.Ref == 0:
		op.excused = true
	case e.Code == "" && op.claim == 0:
		op.claim, op.call = e.Seq, callName(e)
		ev.claimed = append(ev.claimed, op)
	}
}

// start takes the beginning of a publish call.
func (ev *callEvidence) start(e *wire.Event) {
	if len(e.Items) == 0 {
		return
	}
	if op := ev.operationFor(operationKey{e.Client, e.Op, e.Items[0].Digest}); op != nil {
		op.start, op.call = e.Seq, callName(e)
		ev.unended[op]++
	}
}

// excuseAll is for a client that a fault has ended, perhaps just before it sent
// what it had queued. A refusal that it had already swallowed still counts.
func (ev *callEvidence) excuseAll(client int) {
	for _, op := range ev.operations {
		if op.client == client {
			op.excused = op.excused || op.attempt == 0 && op.claim != 0
			delete(ev.unended, op)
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
