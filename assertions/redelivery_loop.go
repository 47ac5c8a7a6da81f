package assertions

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "redelivery-loop",
		Summary: "Fails when a message keeps coming back and is never removed.",
		Needs:   wire.Redeliveries,
		New:     func() Assertion { return &redeliveryLoop{Max: 10} },
	})
}

// redeliveryLoop checks that no message keeps coming back. It tracks each message from its first
// delivery until it is removed. A delivery is "wasted" if the message returns though no fault
// prevented its removal.
//
// It fails as soon as a message has more than Max wasted deliveries. At the end of the run, fewer
// are enough if the message is still coming back. It passes when messages were removed and none is
// looping. It is inconclusive when none was removed, when it is too soon to tell a loop from a
// harmless redelivery, or when some traffic was not decoded.
type redeliveryLoop struct {
	Max int `yaml:"max" doc:"How many deliveries of one message the client may waste. If the message is still coming back when the run ends, more than half as many fail too, and so do three after the client first deleted it."`
}

func (r *redeliveryLoop) Validate() error {
	if r.Max < 1 {
		return errors.New("max: must be 1 or more")
	}
	return nil
}

func (r *redeliveryLoop) Start() Judge {
	return &loopJudge{max: r.Max, queues: map[loopQueueKey]*loopQueue{}, broken: map[uint64]uint64{}}
}

type loopQueueKey struct{ proxy, entity string }

type loopJudge struct {
	ledger
	max     int
	queues  map[loopQueueKey]*loopQueue
	tracked int
	broken  map[uint64]uint64 // by connection, the last event at which a fault or the broker ended its links
	// removed counts the messages that are gone, and removedAfterReturn those of them that had been
	// redelivered.
	removed, removedAfterReturn int
}

func (j *loopJudge) Observe(e *wire.Event) {
	switch {
	case e.Kind == wire.Stopping:
		j.conclude(e.At)
	case e.Kind == wire.Blind:
		j.unsure("Some traffic was not understood: %s.", e.Note)
	case e.Kind != wire.Traffic || e.Log:
	case e.Is(wire.Poll, wire.Reply) && e.Count == 0 && !e.Forged && !e.Refused():
		if q := j.queues[loopQueueKey{e.Proxy, e.Entity}]; q != nil {
			q.foundEmpty = e.At
		}
	case e.Op == wire.Deliver || e.Op == wire.Settle || e.Op == wire.Renew:
		for i := range e.Items {
			j.observeItem(e, &e.Items[i])
		}
	}
	if e.Kind == wire.Traffic && endsLinks(e) && j.room(len(j.broken), "broken connections") {
		j.broken[e.Conn] = e.Seq
	}
}

// endsLinks reports whether a fault or the broker ends links with e, so that their messages return.
func endsLinks(e *wire.Event) bool {
	return e.Action.Verb == wire.Detach || e.Action.Verb == wire.Disconnect ||
		e.Is(wire.Close, wire.Reply) && e.Scope == wire.ScopeConnection
}

func (j *loopJudge) observeItem(e *wire.Event, item *wire.Item) {
	key := loopQueueKey{e.Proxy, e.EntityOf(item)}
	q := j.queues[key]
	var m *loopMessage
	if q != nil {
		m = q.messages[item.Message]
	}
	switch {
	case item.Message == "":
	case e.Op == wire.Deliver:
		if !e.OneWay && !e.Forged {
			j.deliver(key, m, e, item)
		}
	case m == nil:
	case e.Op == wire.Renew:
		m.renew(e, item)
	case m.settle(q, e, item):
		j.forget(q, item.Message)
	}
}

func (j *loopJudge) deliver(key loopQueueKey, m *loopMessage, e *wire.Event, item *wire.Item) {
	if m == nil && !j.room(j.tracked+len(j.queues), "messages") {
		return
	}
	q := j.queues[key]
	if q == nil {
		q = &loopQueue{messages: map[string]*loopMessage{}}
		j.queues[key] = q
	}
	if m == nil {
		j.tracked++
	}
	if m == nil || item.Attempt == 1 { // messages may share an id
		m = &loopMessage{label: e.Label(item), first: e.Seq}
		q.messages[item.Message] = m
	}
	m.deliver(e, item, j.broken)
	if m.wasted > j.max && !m.reported {
		m.reported = true
		j.fail(m.finding(q))
	}
}

func (j *loopJudge) forget(q *loopQueue, id string) {
	j.removed++
	if q.messages[id].deliveries > 1 {
		j.removedAfterReturn++
	}
	delete(q.messages, id)
	j.tracked--
}

// conclude fails the messages that are still looping when the run ends.
func (j *loopJudge) conclude(now time.Duration) {
	looping := map[*loopMessage]*loopQueue{}
	for _, q := range j.queues {
		for _, m := range q.messages {
			if (m.wasted > max(1, j.max/2) || m.wastedAfter >= loopAfterDelete) && !m.reported && !m.gone(q, now) {
				looping[m] = q
			}
		}
	}
	for _, m := range slices.SortedFunc(maps.Keys(looping), byFirstDelivery) {
		j.fail(m.finding(looping[m]))
	}
}

func byFirstDelivery(a, b *loopMessage) int { return cmp.Compare(a.first, b.first) }

func (j *loopJudge) Result(now time.Duration) Result {
	if len(j.findings) > 0 || j.doubt != "" {
		return j.result("", "")
	}
	removed, afterReturn := j.removed, j.removedAfterReturn
	var open []*loopMessage // those that came back, or are sure to
	for _, q := range j.queues {
		for _, m := range q.messages {
			switch gone := m.gone(q, now); {
			case gone && m.deliveries > 1:
				removed, afterReturn = removed+1, afterReturn+1
			case gone:
				removed++
			case m.deliveries > 1 || m.lostDelete != 0:
				open = append(open, m)
			}
		}
	}
	if afterReturn > 0 { // the client has shown that it handles one redelivery
		open = slices.DeleteFunc(open, func(m *loopMessage) bool { return m.deliveries < 3 })
	}
	switch {
	case len(open) > 0:
		m := slices.MinFunc(open, byFirstDelivery)
		return j.result("", fmt.Sprintf("The run ended with %s still there after %s: too soon to tell a loop from a harmless return. "+
			"Keep the client running for longer, or shorten its lock or visibility timeout.", m.label, units.Count(m.deliveries, "delivery")))
	case removed == 0:
		return j.result("", "No message was removed, and none came back. Give the client messages, and the time to finish them.")
	default:
		return j.result(fmt.Sprintf("The client saw %s removed, %d of them after coming back.", units.Count(removed, "message"), afterReturn), "")
	}
}
