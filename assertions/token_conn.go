package assertions

import (
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// tokenConn is what token-renewal knows of one connection.
type tokenConn struct {
	scopes map[string]*tokenScope // by entity; "" is the whole connection
	// links holds when each open link last made a request, and Forever for one that
	// has standing credit. "" is the connection itself.
	links map[string]time.Duration
	// replacedExpiry is the earliest expiry of a token that was replaced in time, or Forever.
	replacedExpiry time.Duration
	// delayedUntil is the end of the last fault that stalled the connection or delayed an Auth on
	// it.
	delayedUntil time.Duration
	size         int // its scopes and tokens
}

// tokenScope holds the tokens for one entity, and how their renewal has gone.
type tokenScope struct {
	entity  string
	tokens  map[string]*token // by the Lock of the Auth's item: an entity can need several
	newest  *token            // the one that expires last
	refused uint64            // the Seq of the latest refusal that the client was shown
	// waitingSince is when the client sent an Auth whose answer has not reached it, or Forever.
	waitingSince time.Duration
	// unrenewableUntil is how long a fault refuses every renewal, or Forever after a faked success.
	unrenewableUntil time.Duration
}

// token is a token or a SASL session that the broker has accepted.
type token struct {
	scope         *tokenScope
	seq           uint64
	from, expires time.Duration
	judged        bool
}

// lastQuarter is when the last quarter of the token's life begins.
func (t *token) lastQuarter() time.Duration { return t.expires - (t.expires-t.from)/4 }

// auth follows either side of an Auth, and reports whether it gave the client a token.
func (c *tokenConn) auth(e *wire.Event) bool {
	s := c.scopes[e.Entity]
	if s == nil {
		s = &tokenScope{entity: e.Entity, tokens: map[string]*token{}, waitingSince: wire.Forever}
		c.scopes[e.Entity] = s
		c.size++
	}
	s.unrenewableUntil = max(s.unrenewableUntil, e.Action.Relentless)
	if e.Side == wire.Request {
		s.waitingSince = min(s.waitingSince, e.At)
		return false
	}
	if e.Reaches() {
		s.waitingSince = wire.Forever
	}
	switch {
	case e.Refused():
		s.refused = e.Seq
	case e.Forged:
		s.unrenewableUntil = wire.Forever
	case e.Expires > e.At:
		c.accept(s, e)
		return true
	}
	return false
}

func (c *tokenConn) accept(s *tokenScope, e *wire.Event) {
	name := ""
	if len(e.Items) > 0 {
		name = e.Items[0].Lock
	}
	if old := s.tokens[name]; old == nil {
		c.size++
	} else if e.At <= old.expires && e.Expires > old.expires {
		c.replacedExpiry = min(c.replacedExpiry, old.expires)
	}
	s.tokens[name] = &token{scope: s, seq: e.Seq, from: e.At, expires: e.Expires}
	s.newest = nil
	for _, t := range s.tokens {
		s.newest = laterToken(s.newest, t)
	}
}

func laterToken(a, b *token) *token {
	if a == nil || b != nil && (b.expires > a.expires || b.expires == a.expires && b.seq > a.seq) {
		return b
	}
	return a
}

// renewalImpossible reports whether faults kept the client from renewing t.
func (s *tokenScope) renewalImpossible(t *token) bool {
	return s.unrenewableUntil >= t.expires || s.waitingSince < t.expires
}

func (c *tokenConn) use(e *wire.Event) {
	at := e.At
	if e.Op == wire.Poll && e.Wait == wire.Forever {
		at = wire.Forever
	}
	c.links[e.Link], c.links[""] = max(c.links[e.Link], at), max(c.links[""], e.At)
}

// inUse reports whether a link, or the connection, was in use as t expired.
func (c *tokenConn) inUse(link string, t *token) bool { return c.links[link] >= t.lastQuarter() }

// readLate reports whether the connection's last request was sent while t was good, with no renewal
// refused. A broker that checks the session as it reads each request may still come to it too late.
func (c *tokenConn) readLate(t *token) bool {
	return c.links[""] < t.expires-expirySlack && t.scope.refused < t.seq
}

// newest returns the token that covers an entity for longest, or nil.
func (c *tokenConn) newest(entity string) (found *token) {
	for _, name := range [...]string{entity, ""} {
		if s := c.scopes[name]; s != nil {
			found = laterToken(found, s.newest)
		}
	}
	return found
}

// expired returns the last token for an entity that has expired by now, or nil.
func (c *tokenConn) expired(entity string, now time.Duration) (found *token) {
	for _, name := range [...]string{entity, ""} {
		if s := c.scopes[name]; s != nil {
			for _, t := range s.tokens {
				if t.expires <= now+expirySlack {
					found = laterToken(found, t)
				}
			}
		}
	}
	return found
}
