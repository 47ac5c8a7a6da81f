package assertions

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "retry-storm",
		Summary: "Fails when a client repeats an operation faster than a stated rate: after errors, or by renewing one lock over and over.",
		Wants:   wire.Digests,
		New:     func() Assertion { return &retryStorm{Max: 10, Per: time.Second} },
	})
}

// retryStorm checks that a client backs off. It tracks chains of attempts at one thing: connecting
// to one node, publishing one message, renewing one lock. A request is a repeat only if the
// previous one in its chain failed or was a renewal. So concurrent calls that all fail and are each
// retried count as one repeat.
//
// It fails as soon as a chain has more than Max repeats within Per. It passes when there was
// something to repeat and no chain did. It is inconclusive when nothing failed and no lock was
// renewed.
type retryStorm struct {
	Op  []wire.Op     `yaml:"op" doc:"Judge only this operation, or a list of them. Its repeats then count after any answer that brought nothing, such as an empty poll."`
	Max int           `yaml:"max" doc:"The most repeats that are allowed within per."`
	Per time.Duration `yaml:"per" doc:"The window that repeats are counted in."`
}

const (
	maxRepeats = 100_000
	// busyCoordinatorFactor multiplies the limit while a transaction's coordinator is busy. That is
	// usual just after a commit, and clients are meant to ask again every 20 ms or so.
	busyCoordinatorFactor = 10
)

func (r *retryStorm) Validate() error {
	switch {
	case r.Max < 1 || r.Max > maxRepeats:
		return fmt.Errorf("max: write a number from 1 to %d", maxRepeats)
	case r.Per == 0:
		return errors.New("per: write a time above 0, such as 1s")
	}
	return nil
}

func (r *retryStorm) Start() Judge {
	return &stormJudge{retryStorm: r, chains: map[chainKey]*chain{}, connects: map[uint64]uint64{}, open: map[chainKey]int{}}
}

type stormJudge struct {
	*retryStorm
	ledger
	chains   map[chainKey]*chain
	connects map[uint64]uint64 // the Connect of each open connection
	open     map[chainKey]int  // how many connections a client has to each node
	judged   int
}

type chainKey struct {
	client                        int
	proxy, native, entity, object string
	op                            wire.Op
}

type chain struct {
	latest   uint64 // the last request that counted
	failure  uint64 // the event that showed that request to have failed, or 0
	failedAt time.Duration
	limit    int
	repeats  []repeat
	reported bool
}

type repeat struct {
	seq uint64
	at  time.Duration
}

func (j *stormJudge) Observe(e *wire.Event) {
	switch {
	case e.Kind != wire.Traffic:
	case e.Op == wire.Close && (e.Scope == wire.ScopeConnection || e.Scope == 0 && e.Side == wire.Reply && e.Refused()):
		j.connClosed(e)
	case len(j.Op) > 0 && !slices.Contains(j.Op, e.Op), e.Op == wire.Close:
	case e.Side == wire.Request:
		j.request(e)
	case e.Origin != nil:
		j.reply(e)
	}
}

func connectChain(e *wire.Event) chainKey {
	return chainKey{client: e.Client, proxy: e.Proxy, op: wire.Connect, object: e.Node}
}

// chainOf returns the chain of the request e. A batch goes by its first message.
func chainOf(e *wire.Event) chainKey {
	if e.Op == wire.Connect && e.OneWay {
		return connectChain(e)
	}
	key := chainKey{client: e.Client, proxy: e.Proxy, op: e.Op, native: e.Native, entity: e.Entity, object: e.Node}
	if len(e.Items) == 0 {
		return key
	}
	switch item := &e.Items[0]; {
	case e.Op == wire.Publish && item.Digest != "":
		key.object = item.Digest + item.Key
	case e.Op != wire.Publish && !e.Log:
		key.object = cmp.Or(item.Message, item.Partition, item.Lock)
	}
	return key
}

func (j *stormJudge) request(e *wire.Event) {
	key := chainOf(e)
	if c := j.chains[key]; c != nil && c.failure != 0 {
		j.repeated(c, e)
	}
	switch {
	case !e.Reaches() && e.Action.Verb != wire.Fake && (e.OneWay || e.Action.Verb == wire.Disconnect || e.Action.Verb == wire.Detach):
		j.attemptFailed(key, e.Seq, e, j.Max)
	case e.Op == wire.Connect && e.OneWay && j.room(len(j.connects), "connections"):
		j.connects[e.Conn] = e.Seq
		j.open[connectChain(e)]++
	}
}

func (j *stormJudge) reply(e *wire.Event) {
	key := chainOf(e.Origin)
	empty := len(j.Op) > 0 && e.Op != wire.Publish && e.Op != wire.Settle && e.Op != wire.Transact && e.Count == 0
	if e.Refused() || !e.Reaches() || e.Op == wire.Renew || empty {
		j.attemptFailed(key, e.Ref, e, j.limitAfter(e))
	} else {
		delete(j.chains, key)
	}
}

// limitAfter returns how many repeats are allowed after the reply e.
func (j *stormJudge) limitAfter(e *wire.Event) int {
	refusal := e.Refusal
	for i := range e.Items {
		refusal = cmp.Or(refusal, e.Items[i].Refusal)
	}
	if refusal == wire.Busy && e.Origin.Txn != "" && e.Op != wire.Publish {
		return j.Max * busyCoordinatorFactor
	}
	return j.Max
}

// connClosed handles the end of a connection. A client with several connections to one node
// reconnects each separately, so the limit is multiplied by their number.
func (j *stormJudge) connClosed(e *wire.Event) {
	connect, ok := j.connects[e.Conn]
	if !ok {
		return
	}
	key := connectChain(e)
	if e.Forged || e.Refused() {
		j.attemptFailed(key, connect, e, j.Max*max(j.open[key], 1))
	}
	delete(j.connects, e.Conn)
	j.open[key]--
	if j.open[key] <= 0 {
		delete(j.open, key)
	}
}

func (j *stormJudge) attemptFailed(key chainKey, request uint64, shown *wire.Event, limit int) {
	j.judged++
	c := j.chains[key]
	if c == nil {
		if j.judged%sweepEvery == 0 {
			j.sweep(shown.At)
		}
		if !j.room(len(j.chains), "operations") {
			return
		}
		c = &chain{limit: limit}
		j.chains[key] = c
	}
	if key.op != wire.Connect { // connections that pile up in a storm must not raise its limit
		c.limit = limit
	}
	if request >= c.latest {
		c.failure, c.failedAt = shown.Seq, shown.At
	}
}

const sweepEvery = 4096

// sweep forgets the chains that have been quiet for longer than the window.
func (j *stormJudge) sweep(now time.Duration) {
	for key, c := range j.chains {
		if now-c.failedAt > j.Per && !c.reported {
			delete(j.chains, key)
		}
	}
}

func (j *stormJudge) repeated(c *chain, e *wire.Event) {
	cause := c.failure
	c.latest, c.failure = e.Seq, 0
	c.repeats = append(c.repeats[max(0, len(c.repeats)-c.limit):], repeat{e.Seq, e.At})
	first := c.repeats[0]
	if len(c.repeats) <= c.limit || e.At-first.at >= j.Per || c.reported {
		return
	}
	c.reported = true
	subject, advice := "", "Back off between attempts, for longer each time and with jitter."
	if len(e.Items) > 0 {
		subject = " on " + e.Label(&e.Items[0])
	} else if e.Entity != "" {
		subject = " on " + e.Entity
	}
	if e.Op == wire.Renew {
		advice = "Keep a least interval between renewals, and time them by elapsed time and not by the local clock."
	}
	j.fail(Finding{
		Summary: fmt.Sprintf("The client repeated %s%s %d times within %s. The limit is %d in %s.",
			e.Op, subject, len(c.repeats), units.Seconds(e.At-first.at), c.limit, units.Seconds(j.Per)),
		Cause:  "storm",
		Events: evidence(first.seq, c.repeats[1].seq, cause, e.Seq),
		Advice: advice,
	})
}

func (j *stormJudge) Result(time.Duration) Result {
	return j.result(when(j.judged > 0, fmt.Sprintf("No operation was repeated more than %s in %s.", units.Count(j.Max, "time"), units.Seconds(j.Per))),
		"Nothing failed and no lock was renewed, so the client had nothing to repeat.")
}
