package assertions

import (
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// remembered is how many of the latest messages an outbox keeps once they are stored.
const remembered = 50_000

// An outbox follows what clients publish, for no-loss, no-duplicates and in-order.
//
// It knows a message by its body's digest. A driver's bodies are unique. Another
// client's may not be, so a body sent again is the same message only if something
// had gone wrong with its last sending.
type outbox struct {
	ledger
	letters    map[letterKey]*letter
	queue      []*letter // every letter that is remembered
	accounts   map[accountKey]*account
	unanswered map[uint64][]*posting // by the Seq of the request, or of its kept reply

	// onStored, if set, is called when the broker is known to have a posting.
	onStored func(*posting)

	sent      int  // letters ever seen
	repeats   bool // a client sent equal bodies as different messages
	disturbed bool // something went wrong with a posting
	joined    bool // a driver's message was found on the wire
	blind     bool
	stopped   bool
}

type accountKey struct {
	client int
	digest string
}

type letterKey struct {
	accountKey
	proxy, entity string
}

// A letter is one message, with every time that it was sent.
type letter struct {
	letterKey
	postings []*posting
}

// A posting is one sending of a letter.
type posting struct {
	letter           *letter
	seq, reply, conn uint64
	index            int    // within its request
	arrival          uint64 // the Seq at which it went on to the broker
	offset           int64

	partition, producer string
	sequence            int64
	// provisional is set for a publish within a transaction. It may yet be undone.
	provisional bool

	fate                          fate
	oneWay, doubled, acknowledged bool
	troubled                      bool // the client has cause to send it again
	troubledAt                    time.Duration
}

// fate is what is known of a posting at the broker.
type fate uint8

const (
	fateUnknown fate = iota
	fateLost
	fateStored
)

// An account is what a driver reported of one message.
type account struct {
	id          string
	start, end  uint64
	open        int
	failed      bool // its caller was told of a failure, or of an unknown outcome
	warned      bool // since its latest call began, outside of that call
	succeeded   bool
	sentOnAWire bool
}

func newOutbox() outbox {
	return outbox{
		letters:    map[letterKey]*letter{},
		accounts:   map[accountKey]*account{},
		unanswered: map[uint64][]*posting{},
	}
}

func (o *outbox) observe(e *wire.Event) {
	switch {
	case e.Is(wire.Publish, wire.Request):
		o.post(e)
	case e.Is(wire.Publish, wire.Reply):
		o.answer(e)
	case e.Kind == wire.Call && e.Op == wire.Publish:
		o.report(e)
	case e.Kind == wire.Released:
		o.release(e)
	case e.Kind == wire.Blind:
		o.blind = true
	case e.Kind == wire.Stopping:
		o.stopped = true
	}
	if e.Kind == wire.Stalled || e.Kind == wire.Traffic && (e.Op == wire.Close || !e.Reaches() || e.Action.Kept()) {
		o.disturb(e)
	}
}

func (o *outbox) post(e *wire.Event) {
	var postings []*posting
	for i := range e.Items {
		item := &e.Items[i]
		if item.Digest == "" || !o.room(len(o.queue), "messages") {
			continue
		}
		p := &posting{
			seq: e.Seq, conn: e.Conn, index: i, arrival: e.Seq, oneWay: e.OneWay,
			partition: item.Partition, producer: item.Producer, sequence: item.Sequence, provisional: e.Txn != "",
			doubled: e.Action.Verb == wire.Duplicate && item.Producer == "",
		}
		o.file(p, letterKey{accountKey{e.Client, item.Digest}, e.Proxy, e.EntityOf(item)})
		postings = append(postings, p)
		if !itemReaches(e, i) {
			p.fate = fateLost
			o.trouble(p, e.At)
		} else if e.OneWay && !e.Action.Kept() {
			o.store(p)
		}
	}
	if len(postings) > 0 && (!e.OneWay || e.Action.Kept()) && o.room(len(o.unanswered), "publishes") {
		o.unanswered[e.Seq] = postings
	}
}

// itemReaches reports whether one of e's items gets through. Only an answer can be forged in part.
func itemReaches(e *wire.Event, i int) bool {
	partly := e.Action.Verb == wire.Refuse || e.Action.Verb == wire.Fake
	return e.Reaches() || partly && !e.Action.Covers(i)
}

// file adds a posting to the letter that it sends again, or to a new one.
func (o *outbox) file(p *posting, key letterKey) {
	l, a := o.letters[key], o.accounts[key.accountKey]
	if a != nil {
		a.sentOnAWire, o.joined = true, true
	}
	if l != nil && a == nil && !l.last().mayReturnAs(p) {
		l, o.repeats = nil, true
	}
	if l == nil {
		o.forget()
		l = &letter{letterKey: key}
		o.letters[key], o.queue = l, append(o.queue, l)
		o.sent++
	}
	p.letter = l
	if o.room(len(l.postings), "sendings of one message") {
		l.postings = append(l.postings, p)
	}
}

// forget drops the oldest letters that are stored, and sends the others to the back.
func (o *outbox) forget() {
	for i := 0; i < 2 && len(o.queue) >= remembered; i++ {
		l := o.queue[0]
		o.queue[0], o.queue = nil, o.queue[1:]
		if a := o.accounts[l.accountKey]; l.first(fateStored) == nil || a != nil && a.open > 0 {
			o.queue = append(o.queue, l)
		} else if o.letters[l.letterKey] == l {
			delete(o.letters, l.letterKey)
			delete(o.accounts, l.accountKey)
		}
	}
}

func (o *outbox) answer(e *wire.Event) {
	postings := o.unanswered[e.Ref]
	delete(o.unanswered, e.Ref)
	for _, p := range postings {
		refusal := e.Refusal
		if p.index < len(e.Items) {
			refusal, _ = e.RefusalOf(&e.Items[p.index])
			p.offset = e.Items[p.index].Offset
		}
		p.reply, p.troubled = e.Seq, false
		p.acknowledged = refusal == wire.Accepted && itemReaches(e, p.index)
		if !p.acknowledged || e.Action.Kept() {
			o.trouble(p, e.At)
		}
		if refusal != wire.Accepted || e.Forged {
			p.fate = fateLost
		} else if p.fate == fateUnknown {
			o.store(p)
		}
	}
	if len(postings) > 0 && e.Action.Kept() {
		o.unanswered[e.Seq] = postings
	}
}

func (o *outbox) release(e *wire.Event) {
	for _, p := range o.unanswered[e.Ref] {
		switch {
		case p.reply == e.Ref:
			p.troubled = !p.acknowledged
			delete(o.unanswered, e.Ref)
		case p.oneWay:
			if p.arrival = e.Seq; p.fate == fateUnknown {
				p.troubled = false
				o.store(p)
			}
			delete(o.unanswered, e.Ref)
		default:
			p.arrival = e.Seq
		}
	}
}

// disturb notes that what awaits an answer on e's connection may never get one.
func (o *outbox) disturb(e *wire.Event) {
	for seq, postings := range o.unanswered {
		if postings[0].conn != e.Conn {
			continue
		}
		for _, p := range postings {
			o.trouble(p, e.At)
		}
		if e.Op == wire.Close && e.Scope == wire.ScopeConnection {
			delete(o.unanswered, seq)
		}
	}
}

func (o *outbox) trouble(p *posting, at time.Duration) {
	p.troubled, p.troubledAt, o.disturbed = true, at, true
}

func (o *outbox) store(p *posting) {
	if p.fate = fateStored; o.onStored != nil {
		o.onStored(p)
	}
}

// report takes in a driver's word on a publish.
func (o *outbox) report(e *wire.Event) {
	for i := range e.Items {
		key := accountKey{e.Client, e.Items[i].Digest}
		a := o.accounts[key]
		if a == nil {
			if key.digest == "" || e.Side != wire.Request || !o.room(len(o.accounts), "calls") {
				continue
			}
			a = &account{id: e.Items[i].Message, start: e.Seq}
			o.accounts[key] = a
		}
		if e.Side == wire.Request {
			a.open, a.warned = a.open+1, false
			continue
		}
		if e.Ref != 0 {
			a.open--
		} else {
			a.warned = e.Code != ""
		}
		a.end, a.failed, a.succeeded = e.Seq, a.failed || e.Code != "", e.Code == "" && !a.warned
	}
}

// name says which message a letter is, for a finding.
func (o *outbox) name(l *letter) string {
	if a := o.accounts[l.accountKey]; a != nil && a.id != "" {
		return fmt.Sprintf("%s to %s", a.id, l.entity)
	}
	return fmt.Sprintf("the message to %s first sent in event %d", l.entity, l.postings[0].seq)
}

// conclude gives the verdict, where passed says what a pass has shown of the messages.
func (o *outbox) conclude(passed string) Result {
	if o.sent == 0 {
		return o.result("", "No message was published. Run a client that publishes.")
	}
	if o.blind && len(o.findings) == 0 {
		return Result{Verdict: Inconclusive, Reason: "A connection was relayed without being understood, so some publishes may be unknown."}
	}
	return o.result(fmt.Sprintf("Of %s published, %s.", units.Count(o.sent, "message"), passed), "")
}

func (l *letter) last() *posting { return l.postings[len(l.postings)-1] }

// first returns the earliest posting with the given fate, or nil.
func (l *letter) first(f fate) *posting {
	if i := slices.IndexFunc(l.postings, func(p *posting) bool { return p.fate == f }); i >= 0 {
		return l.postings[i]
	}
	return nil
}

// mayReturnAs reports whether next, which has the same body, may be p sent again.
func (p *posting) mayReturnAs(next *posting) bool {
	return p.seq != next.seq && (p.troubled || p.sameTo(next))
}

// sameTo reports whether the broker would take two postings for one.
func (p *posting) sameTo(q *posting) bool {
	return p.producer != "" && p.producer == q.producer && p.sequence == q.sequence && p.partition == q.partition
}
