package assertions

import "github.com/skewproxy/skewproxy/wire"

// transactions tracks transactions as the broker sees them. The wire has no "begin", so a
// transaction is everything that reached the broker under one Txn and Epoch since the last commit
// or abort. A commit that a fault drops therefore ends nothing, and a delayed one ends whichever
// transaction is open when it arrives.
type transactions struct {
	limits  *ledger
	latest  map[txnSeries]map[int]*transaction // by epoch
	pending map[uint64]*transaction            // by the commit or abort that awaits its reply
	// consumed holds the first request of each client's last committed transaction that settled inputs.
	consumed map[int]uint64
	// onCommitted, if set, is called when the broker has committed a transaction.
	onCommitted func(*transaction)
}

type txnSeries struct{ proxy, name string }

type txnState uint8

const (
	txnOpen    txnState = iota
	txnUnknown          // a commit reached the broker, which has not said what came of it
	txnCommitted
	txnAborted
)

type transaction struct {
	series txnSeries
	state  txnState
	client int
	// first is its first request. end is the last commit or abort that reached the
	// broker, arrived is the event at which it did, and reply is the last answer.
	first, end, arrived, reply uint64
	// inDoubt says that a commit before the last may have worked.
	inDoubt bool
	// troubled says that the client has seen a commit fail or go unanswered.
	troubled bool
	// refusal is the last refused commit that the client was shown, and code its error.
	refusal uint64
	code    string
	// faked says that a fault told the client that it was committed.
	faked   bool
	settles bool // it completes inputs

	attempts []*attempt // filled in by the outbox
}

// torn reports whether t was ended by a request that was sent for an earlier transaction.
func (t *transaction) torn() bool {
	return t.end != 0 && t.end < t.first && (t.state == txnCommitted || t.state == txnAborted)
}

func (t *transaction) tornFinding() Finding {
	what := "An abort"
	if t.state == txnCommitted {
		what = "A commit"
	}
	return Finding{
		Summary: what + " that was meant for an earlier transaction arrived late, and ended the next one before its client did.",
		Cause:   "torn",
		Events:  evidence(t.end, t.first, t.arrived, t.reply),
		Advice:  "Use a transaction protocol that gives each transaction its own epoch, such as Kafka's transaction.version 2.",
	}
}

func newTransactions(limits *ledger) transactions {
	return transactions{limits: limits, latest: map[txnSeries]map[int]*transaction{}, pending: map[uint64]*transaction{}, consumed: map[int]uint64{}}
}

// join returns the transaction that the request e is part of, or nil if it is part of none.
func (x *transactions) join(e *wire.Event) *transaction {
	if e.Txn == "" {
		return nil
	}
	series := txnSeries{e.Proxy, e.Txn}
	t := x.latest[series][e.Epoch]
	if t != nil && t.state == txnOpen {
		return t
	}
	t = &transaction{series: series, client: e.Client, first: e.Seq}
	if x.latest[series] == nil && x.limits.room(len(x.latest), "transactions") {
		x.latest[series] = map[int]*transaction{}
	}
	if epochs := x.latest[series]; epochs != nil {
		epochs[e.Epoch] = t
		delete(epochs, e.Epoch-rememberedEpochs)
	}
	return t
}

// rememberedEpochs is how many epochs back a late request still finds its transaction.
const rememberedEpochs = 8

func (x *transactions) observe(e *wire.Event) {
	switch {
	case e.Is(wire.Settle, wire.Request) && e.Txn != "":
		x.join(e).settles = true
	case e.Op != wire.Transact:
	case e.Kind == wire.Released && e.Side == wire.Request && e.Origin != nil:
		x.arrive(e.Origin, e.Seq)
	case e.Is(wire.Transact, wire.Request) && e.Outcome != wire.Acquire:
		x.request(e)
	case e.Is(wire.Transact, wire.Reply) && e.Outcome == wire.Acquire:
		x.takeOver(e)
	case e.Is(wire.Transact, wire.Reply):
		x.answer(e)
	}
}

func (x *transactions) request(e *wire.Event) {
	t := x.latest[txnSeries{e.Proxy, e.Txn}][e.Epoch]
	if t == nil {
		return
	}
	if e.Outcome == wire.Complete && (!e.Reaches() || e.Action.Kept()) {
		t.troubled = true
	}
	if x.limits.room(len(x.pending), "transactions") {
		x.pending[e.Seq] = t
	}
	if !e.Action.Kept() {
		x.arrive(e, e.Seq)
	}
}

// arrive records that a commit or an abort was forwarded to the broker at the event seq.
func (x *transactions) arrive(request *wire.Event, seq uint64) {
	t := x.latest[txnSeries{request.Proxy, request.Txn}][request.Epoch]
	if t == nil || x.pending[request.Seq] == nil || !request.Reaches() || t.state == txnCommitted || t.state == txnAborted {
		return
	}
	x.pending[request.Seq] = t
	t.inDoubt = t.state == txnUnknown
	if !t.inDoubt {
		t.arrived = seq
	}
	t.end = request.Seq
	switch {
	case request.Outcome == wire.Complete:
		t.state = txnUnknown
	case !t.inDoubt:
		t.state = txnAborted // even if this abort fails, its client will not commit
	}
}

func (x *transactions) answer(e *wire.Event) {
	t := x.pending[e.Ref]
	if t == nil {
		return
	}
	delete(x.pending, e.Ref)
	commits := e.Outcome == wire.Complete
	if commits {
		t.noteShown(e)
	}
	if !commits && e.Ref == t.end && t.torn() && e.Refused() {
		t.state = txnOpen // the broker rejected the late abort
	}
	if e.Forged || t.state != txnUnknown {
		return
	}
	t.reply = e.Seq
	switch {
	case !e.Refused() && commits:
		x.commit(t)
	case !e.Refused():
		t.state = txnAborted
	case commits && !e.Uncertain && !t.inDoubt:
		t.state = txnOpen
	}
}

// noteShown records what the reply to a commit told the client.
func (t *transaction) noteShown(e *wire.Event) {
	t.troubled = e.Refused() || !e.Reaches() || e.Action.Kept()
	t.faked = t.faked || e.Forged && !e.Refused()
	if e.Refused() && e.Reaches() {
		t.refusal, t.code = e.Seq, e.Code
	}
}

func (x *transactions) commit(t *transaction) {
	t.state = txnCommitted
	if t.settles {
		x.consumed[t.client] = max(x.consumed[t.client], t.first)
	}
	if x.onCommitted != nil {
		x.onCommitted(t)
	}
}

// takeOver aborts the open transactions when a producer initialises the same transactional id
// again.
func (x *transactions) takeOver(e *wire.Event) {
	if e.Forged || e.Refused() {
		return
	}
	series := txnSeries{e.Proxy, e.Txn}
	for _, t := range x.latest[series] {
		if t.state == txnOpen {
			t.state, t.troubled = txnAborted, true
		}
	}
	delete(x.latest, series)
}
