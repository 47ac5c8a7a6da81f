package assertions

import (
	"strconv"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func TestRetryStorm(t *testing.T) {
	exchanges := func(op wire.Op, gap time.Duration, message func(int) string, tweaks ...tweak) (h history) {
		for i := range 30 {
			item := wire.Item{Message: message(i)}
			h = append(h, at(time.Duration(i)*gap, request(op, item)))
			h = append(h, at(time.Duration(i)*gap, reply(op, uint64(len(h)), item), tweaks...))
		}
		return h
	}
	same := func(int) string { return "1" }
	var sideBySide, reconnects history
	for round := range 2 {
		for range 30 {
			sideBySide = append(sideBySide, request(wire.Publish))
		}
		for i := range 30 {
			sideBySide = append(sideBySide, at(0, reply(wire.Publish, uint64(60*round+i+1)), refused(wire.Busy)))
		}
	}
	for range 30 {
		reconnects = append(reconnects, at(0, request(wire.Connect), oneWay, acted(wire.Action{Verb: wire.Disconnect})))
	}
	publishes := func(body func(int) string) history {
		h := exchanges(wire.Publish, ms, same, refused(wire.Failed))
		for i := range h {
			h[i].Items = bodies(body(i / 2))
		}
		return h
	}
	// redials has some connections cut, and then tries each of the nodes five times a second.
	redials := func(open uint64, nodes ...string) (h history) {
		on := func(conn uint64, node string) tweak { return func(e *wire.Event) { e.Conn, e.Node = conn, node } }
		for conn := range open {
			h = append(h, at(0, request(wire.Connect), oneWay, on(conn+1, "1")))
		}
		for conn := range open {
			h = append(h, at(0, socketCloses, forged, on(conn+1, "1")))
		}
		for i := range 30 {
			h = append(h, at(time.Duration(i/3)*200*ms, request(wire.Connect), oneWay, on(9, nodes[i%3]), acted(wire.Action{Verb: wire.Disconnect})))
		}
		return h
	}

	tell(t, &retryStorm{Max: 10, Per: s}, []story{
		{"fast and successful", exchanges(wire.Publish, ms, same), Inconclusive, "nothing to repeat"},
		{"retries with no back-off", exchanges(wire.Publish, ms, same, refused(wire.Busy)), Fail, "repeated publish on orders #1 11 times"},
		{"retries with back-off", exchanges(wire.Publish, 200*ms, same, refused(wire.Busy)), Pass, ""},
		{"exactly at the limit", exchanges(wire.Publish, 100*ms, same, refused(wire.Busy)), Pass, ""},
		{"many calls that fail side by side", sideBySide, Pass, ""},
		{"one lock renewed over and over", exchanges(wire.Renew, 10*ms, same), Fail, "renew"},
		{"many locks renewed at once", exchanges(wire.Renew, 0, strconv.Itoa), Pass, ""},
		{"reconnecting in a loop", reconnects, Fail, "connect"},
		{"different messages that are each refused once", publishes(strconv.Itoa), Pass, ""},
		{"one message that is refused again and again", publishes(same), Fail, "repeated publish"},
		{"a busy transaction coordinator", exchanges(wire.Other, 20*ms, same, refused(wire.Busy)).inTransaction(), Pass, ""},
		{"nine rounds with no pause", exchanges(wire.Claim, ms, same, refused(wire.Conflict))[:20], Pass, ""},
		{"backs off from each of three nodes", redials(1, "1", "2", "3"), Pass, ""},
		{"makes each of three connections again", redials(3, "1", "1", "1"), Pass, ""},
		{"makes one connection again as often", redials(1, "1", "1", "1"), Fail, "connect"},
		{"empty polls are not judged unasked", exchanges(wire.Poll, ms, same), Inconclusive, ""},
	})
	tell(t, &retryStorm{Op: []wire.Op{wire.Poll}, Max: 10, Per: s}, []story{
		{"empty polls", exchanges(wire.Poll, ms, same), Fail, "poll"},
		{"polls that bring messages", exchanges(wire.Poll, ms, same, func(e *wire.Event) { e.Count = 1 }), Inconclusive, ""},
		{"another operation", exchanges(wire.Renew, ms, same), Inconclusive, ""},
	})
}
