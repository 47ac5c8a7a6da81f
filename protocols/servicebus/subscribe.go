package servicebus

import (
	"regexp"
	"strconv"
	"time"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/protocols/internal/amqprelay"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	sessionFilter  = "com.microsoft:session-filter"
	selectorFilter = "apache.org:selector-filter:string"
	sessionLocked  = "com.microsoft:locked-until-utc"
	// sessionWait is how long the service looks for a free session, unless the attach says.
	sessionWait = time.Minute
)

// enqueuedAfter finds the time, in milliseconds, that an Event Hubs consumer starts from.
var enqueuedAfter = regexp.MustCompile(`x-opt-enqueued-?time(?:utc)?\s*>=?\s*'?(\d{1,15})\b`)

func filters(attach amqp.Value) amqp.Value {
	return attach.Field(amqp.AttachSource).Field(amqp.SourceFilter)
}

// Subscribe follows a session's lock, which is granted in the broker's attach.
func (d *dialect) Subscribe(n *amqprelay.Node, e *wire.Event, attach amqp.Value) {
	properties, wantsSession := attach.Field(amqp.AttachProperties), false
	for name, filter := range filters(attach).Pairs() {
		if _, id := filter.Described(); name.Is(sessionFilter) {
			n.Partition, wantsSession = amqprelay.Label(d.hop, id), true
		} else if name.Is(selectorFilter) && enqueuedAfter.Match(filter.Bytes()) {
			e.Can |= wire.CanShift
		}
	}
	if wantsSession && e.Side == wire.Request {
		e.Wait = sessionWait
		if ms := properties.Get("com.microsoft:timeout").Uint(); ms > 0 {
			e.Wait = time.Duration(ms) * time.Millisecond
		}
	}
	item := wire.Item{Partition: n.Partition}
	if until, ok := sessionLockExpiry(attach); ok && e.Side == wire.Reply && e.Refusal == wire.Accepted {
		n.Lock = d.hop.Digest([]byte(n.Entity), []byte(n.Partition), strconv.AppendInt(nil, int64(d.hop.Now()), 10))
		d.sessions.Add(sessionKey{n.Entity, n.Partition}, n.Lock)
		item.Lock = n.Lock
		d.recordGrant(n.Entity, &item, until, n.Asked)
		e.Can |= wire.CanShift
	}
	if item != (wire.Item{}) {
		e.Items = append(e.Items[:0], item)
	}
}

func sessionLockExpiry(attach amqp.Value) (time.Time, bool) {
	until := amqp.FromTicks(attach.Field(amqp.AttachProperties).Get(sessionLocked).Int())
	return until, amqprelay.Real(until)
}

func (*dialect) ShiftAttach(attach amqp.Value, by time.Duration) amqp.Value {
	if until, ok := sessionLockExpiry(attach); ok {
		attach.Field(amqp.AttachProperties).Get(sessionLocked).Patch(amqp.Ticks(until.Add(by)))
	}
	selector := filters(attach).Get(selectorFilter)
	text := selector.Text()
	at := enqueuedAfter.FindStringSubmatchIndex(text)
	if at == nil {
		return attach
	}
	ms, _ := strconv.ParseInt(text[at[2]:at[3]], 10, 64)
	if !amqprelay.Real(time.UnixMilli(ms)) {
		return attach
	}
	shifted := amqp.String(text[:at[2]] + strconv.FormatInt(ms+by.Milliseconds(), 10) + text[at[3]:])
	if descriptor, _ := selector.Described(); !descriptor.IsNull() {
		shifted = amqp.DescribedBy(descriptor, shifted)
	}
	source := attach.Field(amqp.AttachSource).With(amqp.SourceFilter, filters(attach).Put(amqp.Symbol(selectorFilter), shifted))
	return attach.With(amqp.AttachSource, source)
}
