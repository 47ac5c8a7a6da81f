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
		New:     func() Assertion { return &retryStorm{Max: 10, Per: time.Second} },
	})
}

type retryStorm struct {
	Op  []wire.Op     `yaml:"op" doc:"Judge only this operation, or a list of them. Its repeats then count after any answer that brought nothing, such as an empty poll."`
	Max int           `yaml:"max" doc:"The most repeats that are allowed within per."`
	Per time.Duration `yaml:"per" doc:"The window that repeats are counted in."`
}

const maxRepeats = 100_000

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
	return &stormJudge{retryStorm: r, chains: map[chainKey]*chain{}, asked: map[uint64]stormRequest{}, connects: map[uint64]uint64{}}
}

// stormJudge follows chains of attempts. A request is a repeat only if the
// previous one of its chain has come to nothing, so that many calls which fail
// side by side, and are each tried again, count once.
type stormJudge struct {
	*retryStorm
	ledger
	chains   map[chainKey]*chain
	asked    map[uint64]stormRequest // requests that await a reply
	connects map[uint64]uint64       // the Connect of each open connection
	judged   int
}

type chainKey struct {
	client                        int
	proxy, native, entity, object string
	op                            wire.Op
}

type stormRequest struct {
	key  chainKey
	conn uint64
}

type chain struct {
	latest  uint64 // the last request that counted
	futile  uint64 // the event that showed it to have come to nothing, once there is one
	touched time.Duration
	repeats []repeat
	failed  bool
}

type repeat struct {
	seq uint64
	at  time.Duration
}

func (j *stormJudge) Observe(e *wire.Event) {
	switch {
	case e.Kind != wire.Traffic:
	case e.Op == wire.Close && (e.Scope == wire.ScopeConnection || e.Scope == 0 && e.Side == wire.Reply && e.Refused()):
		j.hungUp(e)
	case len(j.Op) > 0 && !slices.Contains(j.Op, e.Op), e.Op == wire.Close:
	case e.Side == wire.Request:
		j.request(e)
	default:
		j.reply(e)
	}
}

func chainOf(e *wire.Event) chainKey {
	key := chainKey{client: e.Client, proxy: e.Proxy, op: e.Op, native: e.Native, entity: e.Entity, object: e.Node}
	if len(e.Items) > 0 && e.Op != wire.Publish && !e.Log {
		key.object = cmp.Or(e.Items[0].Message, e.Items[0].Partition, e.Items[0].Lock)
	}
	return key
}

func (j *stormJudge) request(e *wire.Event) {
	key := chainOf(e)
	if c := j.chains[key]; c != nil && c.futile != 0 {
		j.repeated(c, e)
	}
	switch {
	case !e.Reaches() && e.Action.Verb != wire.Fake && (e.OneWay || e.Action.Verb == wire.Disconnect || e.Action.Verb == wire.Detach):
		j.cameToNothing(key, e.Seq, e)
	case e.Op == wire.Connect && e.OneWay:
		j.connects[e.Conn] = e.Seq
	case !e.OneWay && j.room(len(j.asked), "requests"):
		j.asked[e.Seq] = stormRequest{key, e.Conn}
	}
}

func (j *stormJudge) reply(e *wire.Event) {
	asked, ok := j.asked[e.Ref]
	if !ok {
		return
	}
	delete(j.asked, e.Ref)
	barren := len(j.Op) > 0 && e.Op != wire.Publish && e.Op != wire.Settle && e.Count == 0
	if e.Refused() || !e.Reaches() || e.Op == wire.Renew || barren {
		j.cameToNothing(asked.key, e.Ref, e)
	} else {
		delete(j.chains, asked.key)
	}
}

func (j *stormJudge) hungUp(e *wire.Event) {
	connect, ok := j.connects[e.Conn]
	delete(j.connects, e.Conn)
	if ok && (e.Forged || e.Refused()) {
		j.cameToNothing(chainKey{client: e.Client, proxy: e.Proxy, op: wire.Connect}, connect, e)
	}
	for seq, asked := range j.asked {
		if asked.conn == e.Conn {
			delete(j.asked, seq)
		}
	}
}

func (j *stormJudge) cameToNothing(key chainKey, request uint64, shown *wire.Event) {
	j.judged++
	c := j.chains[key]
	if c == nil {
		if j.judged%sweepEvery == 0 {
			j.sweep(shown.At)
		}
		if !j.room(len(j.chains), "operations") {
			return
		}
		c = &chain{}
		j.chains[key] = c
	}
	if request >= c.latest {
		c.futile, c.touched = shown.Seq, shown.At
	}
}

const sweepEvery = 4096

// sweep forgets the chains that have been quiet for longer than the window.
func (j *stormJudge) sweep(now time.Duration) {
	for key, c := range j.chains {
		if now-c.touched > j.Per && !c.failed {
			delete(j.chains, key)
		}
	}
}

func (j *stormJudge) repeated(c *chain, e *wire.Event) {
	cause := c.futile
	c.latest, c.futile = e.Seq, 0
	c.repeats = append(c.repeats[max(0, len(c.repeats)-j.Max):], repeat{e.Seq, e.At})
	first := c.repeats[0]
	if len(c.repeats) <= j.Max || e.At-first.at >= j.Per || c.failed {
		return
	}
	c.failed = true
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
			e.Op, subject, len(c.repeats), units.Seconds(e.At-first.at), j.Max, units.Seconds(j.Per)),
		Cause:  "storm",
		Events: evidence(first.seq, c.repeats[1].seq, cause, e.Seq),
		Advice: advice,
	})
}

func (j *stormJudge) Result(time.Duration) Result {
	return j.result(when(j.judged > 0, fmt.Sprintf("No operation was repeated more than %s in %s.", units.Count(j.Max, "time"), units.Seconds(j.Per))),
		"Nothing failed and no lock was renewed, so the client had nothing to repeat.")
}
