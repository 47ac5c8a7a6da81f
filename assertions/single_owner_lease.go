package assertions

import (
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// maxLeaseHolders is how many of a lease's latest holders are remembered.
const maxLeaseHolders = 64

type leaseKey struct{ proxy, entity, name string }

type trackedLease struct {
	label       string
	holders     []*leaseHolder
	firstClient int // the first that asked for it
	contested   bool
	// wholeEntity marks the lease of a container. It guards no writes, and the workers
	// of one application share its id on purpose, to keep other applications out.
	wholeEntity bool
}

// leaseHolder is a client that was shown a grant of a lease, and has not given it up.
type leaseHolder struct {
	client   int
	lock     string
	shown    moment        // the last success that it was shown
	until    time.Duration // when that ends
	faked    bool          // the broker knows nothing of that success
	toldLost moment        // when it was shown that the lease is lost
	// writing is set while its last write has no definite reply. Its next write may then be an
	// SDK's retry.
	writing bool

	successor *leaseHolder // who was granted the lease after it
	takenOver moment
}

type moment struct {
	at  time.Duration
	seq uint64
}

// overlap is a lease that was granted to a second client while first still held it.
type overlap struct {
	lease *trackedLease
	first *leaseHolder
}

// leaseJudge is single-owner for leases that the broker manages. For each lease it tracks the
// clients that were told they hold it and have not released it. It fails a client that still acts
// as the holder more than the grace after a later grant.
type leaseJudge struct {
	ledger
	grace     time.Duration
	leases    map[leaseKey]*trackedLease
	overlaps  []overlap
	heldBack  map[uint64]wire.Event // replies that a fault is keeping from their client
	contested int
}

func newLeaseJudge(grace time.Duration) *leaseJudge {
	return &leaseJudge{grace: grace, leases: map[leaseKey]*trackedLease{}, heldBack: map[uint64]wire.Event{}}
}

func (j *leaseJudge) Observe(e *wire.Event) {
	j.overlaps = slices.DeleteFunc(j.overlaps, func(o overlap) bool {
		if f, failed := j.overlapped(o, e.At); failed {
			j.report(o.lease, o.first, f)
		}
		return e.At > o.first.takenOver.at+j.grace
	})
	switch {
	case e.Kind == wire.Exited:
		for _, l := range j.leases {
			l.forget(func(b *leaseHolder) bool { return b.client == e.Client })
		}
	case e.Kind == wire.Released:
		if reply, ok := j.heldBack[e.Ref]; ok {
			delete(j.heldBack, e.Ref)
			reply.At = e.At
			j.traffic(&reply)
		}
	case !concernsLease(e):
	case e.Side == wire.Reply && e.Action.Kept():
		j.noteHeldBack(e)
	default:
		j.traffic(e)
	}
}

// concernsLease reports whether e asks for a lease, or acts under one.
func concernsLease(e *wire.Event) bool {
	if e.Kind != wire.Traffic || len(e.Items) != 1 || e.Items[0].Message != "" {
		return false
	}
	return e.Items[0].Lock != "" || e.Op == wire.Claim && e.Group == ""
}

func (j *leaseJudge) noteHeldBack(e *wire.Event) {
	if j.room(len(j.heldBack), "delayed replies") {
		reply := *e
		reply.Items = slices.Clone(e.Items)
		j.heldBack[e.Seq] = reply
	}
}

func (j *leaseJudge) traffic(e *wire.Event) {
	item := &e.Items[0]
	key := leaseKey{e.Proxy, e.EntityOf(item), item.Partition}
	l := j.leases[key]
	if l == nil {
		if e.Op != wire.Claim || !j.room(len(j.leases), "leases") {
			return
		}
		l = &trackedLease{label: e.Label(item), firstClient: e.Client, wholeEntity: item.Partition == ""}
		j.leases[key] = l
	}
	if !l.contested && e.Op == wire.Claim && (e.Client != l.firstClient || e.Refusal == wire.Conflict && !e.Forged) {
		l.contested = true
		j.contested++
	}
	b := l.holder(e.Client, item.Lock)
	switch {
	case e.Side == wire.Reply:
		j.answered(l, b, e)
	case e.Op == wire.Claim && e.Outcome != wire.Break:
		// Asking for a lease, like releasing it, shows that the client knows that it has none.
		l.forget(func(x *leaseHolder) bool { return x == b || x.client == e.Client && x.successor != nil })
	case b != nil:
		j.acted(l, b, e)
	}
}

func (j *leaseJudge) answered(l *trackedLease, b *leaseHolder, e *wire.Event) {
	item := &e.Items[0]
	refusal, _ := e.RefusalOf(item)
	now := moment{e.At, e.Seq}
	switch {
	case !e.Reaches():
	case refusal == wire.Accepted && e.Op == wire.Claim && (e.Outcome == wire.Acquire || e.Outcome == wire.Break && item.Until > 0):
		j.grant(l, &leaseHolder{client: e.Client, lock: item.Lock, shown: now, until: item.Until + item.Slack, faked: e.Forged})
	case refusal == wire.Accepted && item.Next != "" && b == nil:
		j.grant(l, &leaseHolder{client: e.Client, lock: item.Next, shown: now, until: item.Until + item.Slack, faked: e.Forged})
	case b == nil:
	case refusal == wire.LockLost && b.toldLost.seq == 0:
		b.toldLost, b.writing = now, false
	case refusal == wire.Accepted:
		j.confirmed(l, b, e)
	}
}

func (j *leaseJudge) grant(l *trackedLease, successor *leaseHolder) {
	l.forget(func(b *leaseHolder) bool { return b.is(successor.client, successor.lock) })
	for _, b := range l.holders {
		if shared := l.wholeEntity && b.lock == successor.lock; b.successor == nil && !shared {
			b.successor, b.takenOver = successor, successor.shown
			j.overlaps = append(j.overlaps, overlap{l, b})
		}
	}
	l.holders = append(l.holders[max(0, len(l.holders)+1-maxLeaseHolders):], successor)
}

// confirmed notes a success shown under the lease.
func (j *leaseJudge) confirmed(l *trackedLease, b *leaseHolder, e *wire.Event) {
	item := &e.Items[0]
	b.writing = false
	if e.Op == wire.Renew {
		b.shown, b.until, b.faked, b.toldLost = moment{e.At, e.Seq}, max(b.until, item.Until+item.Slack), e.Forged, moment{}
	}
	if item.Next != "" {
		b.lock = item.Next
	}
	switch {
	case b.successor == nil || e.At <= b.takenOver.at+j.grace:
	case e.Forged || b.successor.faked:
		j.report(l, b, b.falseGrant(l, e.Seq))
	case b.lock == b.successor.lock && e.Ref > b.takenOver.seq && slices.Contains(l.holders, b.successor):
		j.report(l, b, b.finding(l, "shared-id", "with the same lease id, so the broker accepted both",
			"Give each process a lease id of its own. If they share this one on purpose, limit the assertion to other containers with entity.", e.Seq))
	}
}

// acted judges a request under the lease. A late renewal alone proves nothing:
// it may be an SDK's retry, or the client asking whether it still holds the lease.
func (j *leaseJudge) acted(l *trackedLease, b *leaseHolder, e *wire.Event) {
	retry := b.writing
	write := e.Op == wire.Publish || e.Op == wire.Settle
	b.writing = b.writing || write
	switch {
	case b.successor == nil || e.At <= b.takenOver.at+j.grace:
	case b.toldLost.seq != 0 && e.At > b.toldLost.at+j.grace && (write || e.Op == wire.Renew):
		j.report(l, b, b.finding(l, "ignored-loss", "though it had been told at "+units.Seconds(b.toldLost.at)+" that the lease was lost",
			"Stop the work when a renewal or a write is refused, and compete for the lease again.", b.toldLost.seq, e.Seq))
	case write && !retry && b.until > 0 && e.At > b.until+j.grace:
		f := b.finding(l, "outlived-lease", "though its own term had ended at "+units.Seconds(b.until),
			"Stop the work as soon as a renewal fails or its outcome is unknown, and compete for the lease again.", e.Seq)
		f.Marks = []Mark{{At: b.until, Text: fmt.Sprintf("client %d's lease lapsed", b.client)}}
		j.report(l, b, f)
	}
}

// overlapped fails two grants that both looked valid to their clients for longer than the grace.
// One of them must be forged. Otherwise the lease was broken, which the first holder can't foresee.
func (j *leaseJudge) overlapped(o overlap, now time.Duration) (Finding, bool) {
	end := o.first.takenOver.at + j.grace
	valid := func(b *leaseHolder) bool {
		return b.toldLost.seq == 0 && b.until > end && slices.Contains(o.lease.holders, b)
	}
	b := o.first
	if now <= end || !b.faked && !b.successor.faked || !valid(b) || !valid(b.successor) {
		return Finding{}, false
	}
	return b.falseGrant(o.lease, 0), true
}

// report records a failure and forgets the holder, so that it is reported once.
func (j *leaseJudge) report(l *trackedLease, b *leaseHolder, f Finding) {
	j.fail(f)
	l.forget(func(x *leaseHolder) bool { return x == b })
}

func (j *leaseJudge) Result(now time.Duration) Result {
	var open []Finding
	for _, o := range j.overlaps {
		if f, failed := j.overlapped(o, now); failed {
			open = append(open, f)
		}
	}
	passed := ""
	if j.contested > 0 {
		passed = "Clients competed for " + units.Count(j.contested, "lease") + ", and no two holders believed that they had one."
	}
	return j.result(passed, "", open...)
}

func (j *leaseJudge) Pending(since time.Duration) time.Duration {
	var last time.Duration
	for _, o := range j.overlaps {
		if o.first.takenOver.at <= since {
			last = max(last, o.first.takenOver.at+j.grace+time.Millisecond)
		}
	}
	return last
}

func (l *trackedLease) holder(client int, lock string) *leaseHolder {
	if i := slices.IndexFunc(l.holders, func(b *leaseHolder) bool { return b.is(client, lock) }); i >= 0 {
		return l.holders[i]
	}
	return nil
}

func (l *trackedLease) forget(gone func(*leaseHolder) bool) {
	l.holders = slices.DeleteFunc(l.holders, gone)
}

func (b *leaseHolder) is(client int, lock string) bool { return b.client == client && b.lock == lock }

func (b *leaseHolder) falseGrant(l *trackedLease, seq uint64) Finding {
	return b.finding(l, "false-success", "because one of them was shown a success that the broker never gave",
		"Name the lease in every write, so that the broker refuses a holder that is mistaken, and stop when it does.", seq)
}

func (b *leaseHolder) finding(l *trackedLease, cause, why, advice string, proof ...uint64) Finding {
	return Finding{
		Cause: cause,
		Summary: fmt.Sprintf("Two clients believed that they held the lease on %s. Client %d was granted it at %s, and client %d went on as its holder, %s.",
			l.label, b.successor.client, units.Seconds(b.takenOver.at), b.client, why),
		Events: evidence(append(proof, b.shown.seq, b.takenOver.seq)...),
		Advice: advice,
	}
}
