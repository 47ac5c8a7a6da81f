package assertions

import (
	"cmp"

	"github.com/skewproxy/skewproxy/wire"
)

// workbook joins what drivers say of their publishes and settlements with what
// the wire shows of them. A log's commits name no message, and are left out.
type workbook struct {
	limits  *ledger
	works   map[workKey]*work
	named   map[workName]*work     // settlements, by the wire's names for their message
	asked   map[uint64][]askedWork // by the request that awaits a reply
	habits  map[workKey]*habits    // by client and operation
	claimed []*work
	// decoded says that the traffic is understood, and faulted that a fault fired.
	decoded, faulted bool
}

type workKey struct {
	client int
	op     wire.Op
	digest string
}

type workName struct {
	client                       int
	proxy, entity, message, lock string
}

// work is one client's publishing or settling of one message, over all attempts.
type work struct {
	habits *habits
	// taken counts the attempts that reached the broker and that it did not refuse.
	taken int
	// excused says that the client had no way to know, or did tell its caller.
	excused bool
	// The last attempt, the last refusal shown, and the call's successful end.
	attempt, refusal, claim uint64
	code, call              string
}

type askedWork struct {
	*work
	reached bool
}

// habits is how a client does one operation.
type habits struct {
	seen bool
	// untraceable says that an attempt may pass unnoticed: one got no reply by
	// design, or did not show its message.
	untraceable bool
	warned      uint64 // its last error that named no message
}

func newWorkbook(limits *ledger) workbook {
	return workbook{
		limits: limits, works: map[workKey]*work{}, named: map[workName]*work{},
		asked: map[uint64][]askedWork{}, habits: map[workKey]*habits{},
	}
}

// unfounded reports whether nothing that the client saw supports its claim.
func (b *workbook) unfounded(w *work) bool {
	if w.taken > 0 || w.excused || w.habits.untraceable {
		return false
	}
	return w.habits.seen || b.decoded && !b.faulted
}

func (b *workbook) observe(e *wire.Event) {
	if e.Kind == wire.Blind {
		b.limits.unsure("Some traffic was not understood: %s", e.Note)
	}
	if e.Kind == wire.Traffic {
		b.decoded = b.decoded || e.Op != wire.Connect && e.Op != wire.Close && e.Op != wire.Other
		b.faulted = b.faulted || len(e.Faults) > 0
	}
	switch {
	case e.Is(wire.Deliver, wire.Reply):
		b.deliver(e)
	case e.Op != wire.Publish && e.Op != wire.Settle:
	case e.Kind == wire.Call && e.Side == wire.Reply:
		b.report(e)
	case e.Is(e.Op, wire.Request):
		b.request(e)
	case e.Is(e.Op, wire.Reply):
		b.reply(e)
	}
}

func (b *workbook) habitsOf(client int, op wire.Op) *habits {
	key := workKey{client: client, op: op}
	if b.habits[key] == nil {
		b.habits[key] = &habits{}
	}
	return b.habits[key]
}

// workFor returns nil for a message without a digest, and past the limit.
func (b *workbook) workFor(key workKey) *work {
	if b.works[key] == nil && key.digest != "" && b.limits.room(len(b.works), "messages") {
		b.works[key] = &work{habits: b.habitsOf(key.client, key.op)}
	}
	return b.works[key]
}

// workNames returns the ways in which a settlement may name an item's message.
func workNames(e *wire.Event, item *wire.Item) (names []workName) {
	if item.Lock != "" {
		names = append(names, workName{client: e.Client, proxy: e.Proxy, lock: item.Lock, message: item.Message})
	}
	if item.Message != "" {
		names = append(names, workName{client: e.Client, proxy: e.Proxy, entity: e.EntityOf(item), message: item.Message})
	}
	return names
}

func (b *workbook) deliver(e *wire.Event) {
	if e.Log || e.OneWay {
		return
	}
	for i := range e.Items {
		w := b.workFor(workKey{e.Client, wire.Settle, e.Items[i].Digest})
		for _, name := range workNames(e, &e.Items[i]) {
			if w != nil && b.limits.room(len(b.named), "messages") {
				b.named[name] = w
			}
		}
	}
}

// find returns the work that an item of a request is an attempt at, or nil.
func (b *workbook) find(e *wire.Event, item *wire.Item) *work {
	if e.Op == wire.Publish {
		return b.workFor(workKey{e.Client, e.Op, item.Digest})
	}
	for _, name := range workNames(e, item) {
		if w := b.named[name]; w != nil {
			return w
		}
	}
	return nil
}

func (b *workbook) request(e *wire.Event) {
	h := b.habitsOf(e.Client, e.Op)
	h.seen = true
	h.untraceable = h.untraceable || e.OneWay || len(e.Items) == 0
	asked := make([]askedWork, len(e.Items))
	for i := range e.Items {
		w := b.find(e, &e.Items[i])
		if w == nil {
			h.untraceable = true
			continue
		}
		w.attempt = e.Seq
		if asked[i] = (askedWork{w, e.Reaches() || !e.Action.Covers(i)}); asked[i].reached {
			w.taken++
		}
	}
	if !e.OneWay && b.limits.room(len(b.asked), "requests") {
		b.asked[e.Seq] = asked
	}
}

// reply takes the broker's answer, or one that the proxy made up in its place.
func (b *workbook) reply(e *wire.Event) {
	asked, answered := b.asked[e.Ref], true
	for i := range asked {
		w := &asked[i]
		if w.work == nil {
			continue
		}
		refusal, code, listed := b.answerFor(e, asked, i)
		switch {
		case !listed:
			answered = false
		case refusal == wire.Accepted:
			w.excused = w.excused || e.Forged || !w.reached
		default:
			if w.reached && !e.Forged {
				w.taken--
				w.reached = false
			}
			if e.Reaches() {
				w.refusal, w.code = e.Seq, cmp.Or(code, refusal.String())
			}
		}
	}
	if answered {
		delete(b.asked, e.Ref)
	}
}

// answerFor finds what a reply says of its request's item i. A reply to a batch
// that a fault split lists only its own part.
func (b *workbook) answerFor(e *wire.Event, asked []askedWork, i int) (_ wire.Refusal, code string, listed bool) {
	if len(e.Items) == len(asked) {
		refusal, code := e.RefusalOf(&e.Items[i])
		return refusal, code, true
	}
	for k := range e.Items {
		if b.find(e, &e.Items[k]) == asked[i].work {
			refusal, code := e.RefusalOf(&e.Items[k])
			return refusal, code, true
		}
	}
	return e.Refusal, e.Code, len(e.Items) == 0
}

// report takes the end of a call, or an error that the SDK announced.
func (b *workbook) report(e *wire.Event) {
	if len(e.Items) == 0 {
		if e.Code != "" {
			b.habitsOf(e.Client, e.Op).warned = e.Seq
		}
		return
	}
	key := workKey{e.Client, e.Op, e.Items[0].Digest}
	w := b.works[key]
	if e.Op == wire.Publish {
		w = b.workFor(key)
	}
	switch {
	case w == nil:
	case e.Ref == 0:
		w.excused = true
	case e.Code == "" && w.claim == 0:
		w.claim, w.call = e.Seq, cmp.Or(e.Native, e.Op.String())+"("+e.Items[0].Message+")"
		b.claimed = append(b.claimed, w)
	}
}
