package assertions

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "token-renewal",
		Summary: "Fails when a token or a SASL session expires while the client still uses it.",
		Needs:   wire.Tokens,
		New:     func() Assertion { return &tokenRenewal{} },
	})
}

const (
	// expirySlack is how much sooner than Expires a broker may act, because it began to count first.
	expirySlack = 250 * time.Millisecond
	// longestTokenWait is how long the end of a run waits for a replaced token's expiry.
	longestTokenWait = 3 * time.Minute
)

// tokenRenewal checks that a client renews its credentials in time. It tracks the tokens that the
// broker has accepted on each connection, for one entity or for the whole connection.
//
// It fails when the client makes a request with only expired tokens, or when an expiry makes the
// broker refuse a request or close a link or connection that is in use. An idle one may expire. It
// passes once a client has continued past the expiry of a token that it replaced. It is
// inconclusive when the run outlasted no token, when faults made a renewal impossible, when only a
// broker's slowness ended a session that the client never renewed, or when some traffic was not
// decoded.
type tokenRenewal struct{}

// Start returns a judge that has seen nothing yet.
func (*tokenRenewal) Start() Judge {
	return &tokenJudge{conns: map[uint64]*tokenConn{}, firstExpiry: map[int]time.Duration{}, pausedUntil: map[int]time.Duration{}, renews: map[int]bool{}}
}

type tokenJudge struct {
	ledger
	conns         map[uint64]*tokenConn
	firstExpiry   map[int]time.Duration // by client
	pausedUntil   map[int]time.Duration // by client
	renews        map[int]bool          // by client: it has replaced a token in time
	tracked       int                   // tokens, and their scopes
	accepted      int
	ranPastExpiry bool // a client went on past a token's expiry, with a newer one
}

func (j *tokenJudge) Observe(e *wire.Event) {
	c := j.conns[e.Conn]
	switch {
	case e.Kind == wire.Blind:
		j.unsure("A connection was relayed without being understood.")
	case e.Kind == wire.Signalled && e.Action.Signal == wire.SignalPause:
		j.pausedUntil[e.Client] = e.At + e.Action.Pause
	case e.Kind == wire.Traffic && e.Op == wire.Auth:
		j.auth(e)
	case c == nil:
	case e.Kind == wire.Stalled:
		c.delayedUntil = max(c.delayedUntil, e.At+e.Wait)
	case e.Kind == wire.Released && e.Op == wire.Auth:
		c.delayedUntil = max(c.delayedUntil, e.At)
	case e.Kind != wire.Traffic:
	case e.Op == wire.Close:
		j.close(c, e)
	case e.Side == wire.Request:
		j.request(c, e)
	case e.Refusal == wire.Unauthorized && !e.Forged:
		j.judgeExpiry(c, c.expired(e.Entity, e.At), e, "the broker refused "+e.Native)
	}
}

func (j *tokenJudge) auth(e *wire.Event) {
	if !j.room(j.tracked, "tokens") {
		return
	}
	c := j.conns[e.Conn]
	if c == nil {
		c = &tokenConn{scopes: map[string]*tokenScope{}, links: map[string]time.Duration{}, replacedExpiry: wire.Forever}
		j.conns[e.Conn] = c
	}
	before := c.size
	if c.auth(e) {
		j.accepted++
		j.renews[e.Client] = j.renews[e.Client] || c.replacedExpiry != wire.Forever
		if first, ok := j.firstExpiry[e.Client]; !ok || e.Expires < first {
			j.firstExpiry[e.Client] = e.Expires
		}
	}
	j.tracked += c.size - before
}

func (j *tokenJudge) request(c *tokenConn, e *wire.Event) {
	if e.Op == wire.Heartbeat && e.OneWay { // it needs no credentials
		return
	}
	c.use(e)
	switch t := c.newest(e.Entity); {
	case t == nil || e.Op == wire.Other:
	case e.At > t.expires:
		j.judgeExpiry(c, t, e, "the client sent "+e.Native)
	case e.At > j.firstExpiry[e.Client]:
		j.ranPastExpiry = true
	}
}

func (j *tokenJudge) close(c *tokenConn, e *wire.Event) {
	// A Kafka broker gives no reason when it closes the connection of an expired session.
	byExpiry := e.Refusal == wire.Unauthorized || e.Scope == wire.ScopeConnection
	if t := c.expired(e.Entity, e.At); t != nil && byExpiry && e.Side == wire.Reply && !e.Forged && c.inUse(e.Link, t) {
		switch {
		case e.Refusal == wire.Unauthorized || !c.readLate(t):
			j.judgeExpiry(c, t, e, "the broker ended the "+e.Scope.String())
		case !j.renews[e.Client] && !t.judged:
			j.unsure("The broker ended a connection as its session expired at %s, but the client's last request was sent in time. Run for longer.", units.Seconds(t.expires))
		}
	}
	if e.Link != "" {
		delete(c.links, e.Link)
	}
	if e.Scope == wire.ScopeConnection {
		j.ranPastExpiry = j.ranPastExpiry || e.At >= c.replacedExpiry
		j.tracked -= c.size
		delete(j.conns, e.Conn)
	}
}

// judgeExpiry judges the token t, whose expiry caused e.
func (j *tokenJudge) judgeExpiry(c *tokenConn, t *token, e *wire.Event, effect string) {
	if t == nil || t.judged {
		return
	}
	t.judged = true
	if t.scope.renewalImpossible(t) || max(c.delayedUntil, j.pausedUntil[e.Client]) >= t.lastQuarter() {
		j.unsure("A token expired at %s, but the faults left the client no way to renew it in time. Use a fault that ends sooner.", units.Seconds(t.expires))
		return
	}
	name := "The connection's token or session"
	if t.scope.entity != "" {
		name = "The token for " + t.scope.entity
	}
	f := Finding{
		Summary: fmt.Sprintf("%s expired at %s while in use, and %s.", name, units.Seconds(t.expires), effect),
		Cause:   "never-renewed",
		Events:  evidence(t.seq, e.Seq),
		Marks:   []Mark{{t.expires, "token expired"}},
		Advice:  "Authenticate again before the token or the session expires.",
	}
	if t.scope.refused > t.seq {
		f.Cause, f.Events = "gave-up", evidence(t.seq, t.scope.refused, e.Seq)
		f.Summary += " A renewal had been refused, and none succeeded after it."
		f.Advice = "When a renewal fails, try again after a short wait, while the old token is still good."
	}
	j.fail(f)
}

// Pending waits for the expiry of a replaced token, if that is near and nothing else has shown a renewal.
func (j *tokenJudge) Pending(since time.Duration) time.Duration {
	if expiry := j.replacedExpiry(); !j.ranPastExpiry && expiry > since && expiry <= since+longestTokenWait {
		return expiry
	}
	return 0
}

func (j *tokenJudge) replacedExpiry() time.Duration {
	earliest := wire.Forever
	for _, c := range j.conns {
		earliest = min(earliest, c.replacedExpiry)
	}
	return earliest
}

func (j *tokenJudge) Result(now time.Duration) Result {
	passed := fmt.Sprintf("The client went on past a token's expiry with a newer one. It presented %s.", units.Count(j.accepted, "token"))
	return j.result(when(j.ranPastExpiry || now >= j.replacedExpiry(), passed),
		"The run did not outlast any token or session. Give the client short-lived ones, or run for longer.")
}
