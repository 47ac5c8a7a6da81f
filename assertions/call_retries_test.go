package assertions

import (
	"testing"

	"github.com/skewproxy/skewproxy/wire"
)

func TestCallRetries(t *testing.T) {
	m1, m2 := body("m1"), body("m2")
	lost := func(e *wire.Event) { e.Action.Verb, e.Faults = wire.Drop, []string{"drop"} }
	send := func(events ...wire.Event) history { return append(history{at(0, calls(wire.Publish, m1))}, events...) }
	hit, gaveUp := at(0, request(wire.Publish, m1), lost), at(2*s, returns(wire.Publish, 1, "unknown", m1))
	tell(t, &callRetries{}, []story{
		{"an error with no second try fails", send(hit, gaveUp), Fail, "call(m1) ended in an error"},
		{"so does one after a fault on the way to the publish", send(at(0, request(wire.Auth), lost), gaveUp), Fail, "no second try"},
		{"or on its reply", send(at(0, request(wire.Publish, m1)), at(0, reply(wire.Publish, 2), lost), gaveUp), Fail, ""},
		{"another message is no second try", send(hit, at(s, request(wire.Publish, m2)), gaveUp), Fail, ""},
		{"nor is a new connection that the message never uses", send(hit, at(s, request(wire.Connect)), gaveUp), Fail, ""},
		{"nor another client's attempt", send(hit, at(s, request(wire.Connect), byClient(1), lost), gaveUp), Fail, ""},
		{"a second try passes, however it ends", send(hit, at(s, request(wire.Publish, m1)), gaveUp), Pass, "1 call met a fault"},
		{"so does a new connection that meets a fault", send(hit, at(s, request(wire.Connect)), at(s, request(wire.Auth), lost), gaveUp), Pass, ""},
		{"and a success", send(hit, at(s, returns(wire.Publish, 1, "", m1))), Pass, ""},
		{"a fault on another message is not this call's", send(at(0, request(wire.Publish, m2), lost), gaveUp), Inconclusive, "met a fault"},
		{"a call that is still open is not judged", send(hit), Inconclusive, ""},
	})
}
