package assertions

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "call-retries",
		Summary: "Fails when a driver's publish meets one fault and ends in an error, with no second try. List it only where the fault is one that SDKs retry.",
		Needs:   wire.Digests,
		New:     func() Assertion { return &callRetries{} },
	})
}

// callRetries checks that an SDK retries a publish after a transient error. It tracks each driver's
// open publish calls, and decides as each one ends.
//
// It fails when a call that a fault hit ends in an error with no retry. It passes when faults hit
// at least one call, and each such call succeeded or was retried. It is inconclusive when no fault
// hit a call.
//
// A fault on a publish hits the calls for those messages. Any other fault hits all of the client's
// open calls. A retry is the message sent again, or a new connection that met a fault or a refusal
// of its own. A new connection alone is none, since SDKs also reconnect for the calls that follow.
type callRetries struct{}

// Start returns a judge that has seen nothing yet.
func (*callRetries) Start() Judge { return &retryingJudge{calls: map[uint64]*retryingCall{}} }

type retryingJudge struct {
	ledger
	calls   map[uint64]*retryingCall // by the Seq of their start
	handled int
}

type retryingCall struct {
	client       int
	name, digest string
	fault        uint64 // the first that hit it
	reconnected  bool   // since that fault
	triedAgain   bool
}

func (j *retryingJudge) Observe(e *wire.Event) {
	switch {
	case e.Kind == wire.Traffic:
		for _, call := range j.calls {
			call.observe(e)
		}
	case e.Kind != wire.Call || e.Op != wire.Publish:
	case e.Side == wire.Reply:
		j.end(e)
	case len(e.Items) > 0 && j.within(len(j.calls), maxRetryingCalls, "open calls"):
		j.calls[e.Seq] = &retryingCall{client: e.Client, name: callName(e), digest: e.Items[0].Digest}
	}
}

// maxRetryingCalls is low because each event visits every open call.
const maxRetryingCalls = 1000

func (c *retryingCall) observe(e *wire.Event) {
	switch {
	case e.Client != c.client:
	case c.fault != 0:
		c.reconnected = c.reconnected || e.Is(wire.Connect, wire.Request)
		sentAgain := e.Is(wire.Publish, wire.Request) && c.isIn(e)
		stoppedAgain := c.reconnected && (disturbs(e) || e.Refused())
		c.triedAgain = c.triedAgain || sentAgain || stoppedAgain
	case disturbs(e) && (e.Op != wire.Publish || c.isIn(e) || e.Origin != nil && c.isIn(e.Origin)):
		c.fault = e.Seq
	}
}

func (c *retryingCall) isIn(e *wire.Event) bool {
	for i := range e.Items {
		if e.Items[i].Digest == c.digest {
			return true
		}
	}
	return false
}

func (j *retryingJudge) end(e *wire.Event) {
	call := j.calls[e.Ref]
	delete(j.calls, e.Ref)
	switch {
	case call == nil || call.fault == 0:
	case e.Code == "" || call.triedAgain:
		j.handled++
	default:
		j.fail(Finding{
			Cause:   "no-retry",
			Summary: fmt.Sprintf("The call %s ended in an error after one fault, with no second try.", call.name),
			Events:  evidence(e.Ref, call.fault, e.Seq),
			Advice:  "Treat this error as transient, and retry it with the SDK's usual back-off.",
		})
	}
}

func (j *retryingJudge) Result(time.Duration) Result {
	return j.result(
		when(j.handled > 0, fmt.Sprintf("%s met a fault, and none gave up at once.", units.Count(j.handled, "call"))),
		"No publish call of a driver met a fault. Run a driver, with a fault that fires while it publishes.",
	)
}
