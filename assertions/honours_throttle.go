package assertions

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "honours-throttle",
		Summary: "Fails when the client sends again before a throttle that it was told to wait out is over.",
		Needs:   wire.Throttles,
		New:     func() Assertion { return &honoursThrottle{Tolerance: 5 * time.Millisecond} },
	})
}

// A request may cross the throttling reply in flight. That can't explain more than maxCrossing
// early requests, or two that are crossingSpread apart.
const (
	maxCrossing    = 5
	crossingSpread = 100 * time.Millisecond
)

// honoursThrottle checks that the client waits out a throttle. Where replies are ordered, a
// throttle covers the whole connection. Elsewhere it covers repeats of the same operation.
//
// It fails at the first early request that can't have crossed the throttling reply in flight. It
// passes when the client waited out at least one throttle. It is inconclusive when no request
// followed a throttle, when the only ones that did may have crossed the reply, or when some traffic
// was not decoded.
type honoursThrottle struct {
	Tolerance time.Duration `yaml:"tolerance" doc:"How early a request may be, for coarse timers. A throttle no longer than this is not judged."`
}

// Start returns a judge that has seen nothing yet.
func (a *honoursThrottle) Start() Judge {
	return &throttleJudge{tolerance: a.Tolerance, backOffs: map[throttleScope]*backOff{}, injected: map[uint64]time.Duration{}}
}

type throttleJudge struct {
	ledger
	tolerance time.Duration
	backOffs  map[throttleScope]*backOff
	injected  map[uint64]time.Duration // the lengths of injected throttles, by the request that awaits its reply
	honoured  int
	crossed   bool
}

// throttleScope is the requests that one throttle covers.
type throttleScope struct {
	conn                  uint64
	client                int
	proxy, entity, native string
}

// backOff is the throttle in force on a scope.
type backOff struct {
	seq         uint64
	from, until time.Duration // from is when the client can first know of it
	length      time.Duration
	heldBack    bool   // a fault is holding back the throttling reply
	blockedOp   string // an operation that the client can't repeat before reading that reply
	earlyAt     time.Duration
	early       int // requests sent during this throttle
	earlyInARow int // the same, including the consecutive throttles before it
}

func scopeOf(e *wire.Event) throttleScope {
	if e.Ordered {
		return throttleScope{conn: e.Conn}
	}
	return throttleScope{client: e.Client, proxy: e.Proxy, entity: e.Entity, native: e.Native}
}

func (j *throttleJudge) Observe(e *wire.Event) {
	switch {
	case e.Kind == wire.Blind:
		j.unsure("A connection was relayed without being understood.")
	case e.Kind == wire.Released || e.Kind == wire.Stalled:
		j.postpone(e)
	case e.Kind != wire.Traffic:
	case e.Op == wire.Close && e.Scope == wire.ScopeConnection:
		delete(j.backOffs, throttleScope{conn: e.Conn})
	case e.Side == wire.Request:
		j.request(e)
	default:
		j.reply(e)
	}
}

// postpone notes that a throttle reaches the client later than it was observed.
func (j *throttleJudge) postpone(e *wire.Event) {
	for scope, b := range j.backOffs {
		if e.Kind == wire.Released && e.Ref == b.seq {
			b.heldBack, b.from, b.until = false, e.At, e.At+b.length
		} else if e.Kind == wire.Stalled && scope.conn == e.Conn {
			b.from = max(b.from, e.At+e.Wait)
		}
	}
}

func (j *throttleJudge) reply(e *wire.Event) {
	length := max(e.Throttle, j.injected[e.Ref])
	delete(j.injected, e.Ref)
	if e.Action.Verb == wire.Throttle {
		length = e.Action.Time
	}
	if length <= j.tolerance || !e.Binding || !e.Reaches() {
		return
	}
	scope := scopeOf(e)
	last := j.backOffs[scope]
	if last != nil && e.At < last.until || !j.room(len(j.backOffs), "throttles") {
		return // a client that is waiting already need not start again
	}
	b := &backOff{seq: e.Seq, from: e.At, until: e.At + length, length: length, heldBack: e.Action.Kept()}
	if e.Op == wire.Poll || !e.Ordered && e.Refused() {
		b.blockedOp = e.Native
	}
	if last != nil {
		b.earlyInARow = last.earlyInARow
	}
	j.backOffs[scope] = b
}

func (j *throttleJudge) request(e *wire.Event) {
	if e.Action.Verb == wire.Throttle && j.room(len(j.injected), "throttles") {
		j.injected[e.Seq] = e.Action.Time
	}
	scope := scopeOf(e)
	b := j.backOffs[scope]
	switch {
	case b == nil || b.heldBack || e.At < b.from:
	case e.At >= b.until-j.tolerance:
		if b.early == 0 {
			j.honoured++
		}
		delete(j.backOffs, scope)
	case b.provesIgnored(e):
		j.fail(Finding{
			Summary: fmt.Sprintf("The client sent %s %s into a throttle of %s.", e.Native, units.Seconds(e.At-b.from), units.Seconds(b.length)),
			Cause:   "sent-early",
			Events:  evidence(b.seq, e.Seq),
			Marks:   []Mark{{b.until, "throttle over"}},
			Advice:  "Wait for the time that the broker names. Until then it will refuse the request, or leave it unread.",
		})
		delete(j.backOffs, scope)
	default:
		j.crossed = true
	}
}

// provesIgnored counts an early request, and reports whether the client must have known of the throttle.
func (b *backOff) provesIgnored(e *wire.Event) bool {
	if b.early == 0 {
		b.earlyAt = e.At
	}
	b.early++
	b.earlyInARow++
	return b.blockedOp != "" && e.Native == b.blockedOp || b.earlyInARow > maxCrossing || e.At-b.earlyAt >= crossingSpread
}

func (j *throttleJudge) Result(time.Duration) Result {
	switch {
	case j.honoured > 0:
		return j.result(fmt.Sprintf("The client waited out %s.", units.Count(j.honoured, "throttle")), "")
	case j.crossed:
		return j.result("", "The client sent during a throttle, but its request may have crossed the reply. Throttle more replies.")
	default:
		return j.result("", fmt.Sprintf("No request followed a throttle that binds the client and is longer than %s.", units.Seconds(j.tolerance)))
	}
}
