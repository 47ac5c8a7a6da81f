package assertions

import (
	"slices"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// signIn is an accepted Auth, for the entity of a history unless a tweak says otherwise.
func signIn(when, expires time.Duration, tweaks ...tweak) history {
	accepted := reply(wire.Auth, latest)
	accepted.Expires = expires
	return history{at(when, request(wire.Auth), tweaks...), at(when, accepted, tweaks...)}
}

func TestTokenRenewal(t *testing.T) {
	onLink := func(e *wire.Event) { e.Link = "1" }
	wholeConnection := func(e *wire.Event) { e.Entity = "" }
	forOther := func(e *wire.Event) { e.Items = []wire.Item{{Lock: "another audience"}} }
	publish := func(when time.Duration) history { return history{at(when, request(wire.Publish), onLink)} }
	detach := func(when time.Duration, tweaks ...tweak) history {
		e := at(when, reply(wire.Close, 0), onLink, refused(wire.Unauthorized))
		e.Scope = wire.ScopeLink
		return history{at(when, e, tweaks...)}
	}
	hangUp := func(when time.Duration) history {
		return history{at(when, reply(wire.Close, 0), wholeConnection, func(e *wire.Event) { e.Scope = wire.ScopeConnection })}
	}
	refusal := func(when, relentless time.Duration) history {
		return history{
			at(when, request(wire.Auth), acted(wire.Action{Verb: wire.Refuse, Relentless: relentless})),
			at(when, reply(wire.Auth, latest), forged, refused(wire.Busy)),
		}
	}
	credit := history{at(0, request(wire.Poll), onLink, oneWay, func(e *wire.Event) { e.Wait = wire.Forever })}
	first, session, end := signIn(0, 10*s), signIn(0, 10*s, wholeConnection), history{at(12*s, happens(wire.Stopping))}

	tell(t, &tokenRenewal{}, []story{
		{"renewed in time", slices.Concat(first, signIn(8*s, 18*s), publish(11*s)), Pass, "2 tokens"},
		{"renewed under a quiet consumer", slices.Concat(first, credit, signIn(8*s, 18*s), end), Pass, ""},
		{"renewed at the second try", slices.Concat(first, refusal(5*s, 0), signIn(8*s, 18*s), publish(11*s)), Pass, ""},
		{"a renewal of a token that the run never outlasts", slices.Concat(signIn(0, time.Hour), signIn(5*s, time.Hour+5*s), end), Inconclusive, "did not outlast"},
		{"an idle sender signs in when it next sends", slices.Concat(first, publish(s), detach(10*s), signIn(20*s, 30*s), publish(20*s)), Pass, ""},
		{"a busy sender is detached", slices.Concat(first, publish(9*s), detach(10*s), signIn(11*s, 21*s), publish(11*s)), Fail, "never-renewed"},
		{"a quiet consumer is detached", slices.Concat(first, credit, detach(10*s)), Fail, "ended the link"},
		{"one refusal ends renewal", slices.Concat(first, refusal(5*s, 0), publish(9*s), detach(10*s)), Fail, "gave-up"},
		{"only another token of the entity is renewed", slices.Concat(first, signIn(8*s, 18*s, forOther), publish(9*s), detach(10*s)), Fail, ""},
		{"every renewal is refused", slices.Concat(first, refusal(5*s, wire.Forever), publish(9*s), detach(10*s)), Inconclusive, "no way to renew"},
		{"the renewal is lost", slices.Concat(first, history{at(8*s, request(wire.Auth), acted(wire.Action{Verb: wire.Drop}))}, publish(9*s), detach(10*s)), Inconclusive, "no way to renew"},
		{"the renewal is faked", slices.Concat(first, history{at(8*s, request(wire.Auth)), at(8*s, reply(wire.Auth, latest), forged)}, publish(11*s)), Inconclusive, "no way to renew"},
		{"the client was paused", slices.Concat(first, credit, history{at(5*s, happens(wire.Signalled), acted(wire.Action{Signal: wire.SignalPause, Pause: 6 * s}))}, detach(10*s)), Inconclusive, "no way to renew"},
		{"an injected detach", slices.Concat(first, publish(9*s), detach(10*s, forged)), Inconclusive, "did not outlast"},
		{"a token that is revoked early", slices.Concat(first, credit, detach(3*s)), Inconclusive, "did not outlast"},
		{"a request on an expired session", slices.Concat(session, publish(11*s)), Fail, "connection's token or session"},
		{"the broker counts the session from a moment earlier", slices.Concat(session, publish(10*s-ms), hangUp(10*s-ms)), Fail, "ended the connection"},
		{"the broker reads a timely request late", slices.Concat(session, publish(9*s), hangUp(11*s), signIn(11*s, 21*s, wholeConnection), publish(12*s)), Inconclusive, "sent in time"},
		{"and the client has shown that it renews", slices.Concat(session, signIn(9*s, 19*s, wholeConnection), publish(18*s), hangUp(20*s)), Pass, ""},
		{"an idle session is renewed before the next request", slices.Concat(session, publish(s), signIn(20*s, 30*s, wholeConnection), publish(20*s)), Pass, ""},
		{"an idle connection is closed", slices.Concat(session, publish(s), hangUp(60*s)), Inconclusive, "did not outlast"},
	})
}
