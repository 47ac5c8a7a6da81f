package assertions

import (
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func TestHonoursThrottle(t *testing.T) {
	logged := func(e *wire.Event) { e.Ordered, e.Native = true, e.Op.String() }
	binding := func(e *wire.Event) { e.Binding = true }
	sends := func(t time.Duration, op wire.Op, tweaks ...tweak) wire.Event {
		return at(t, request(op), append(tweaks, logged)...)
	}
	throttles := func(t time.Duration, op wire.Op, a wire.Action) wire.Event {
		a.Verb = wire.Throttle
		return at(t, reply(op, 0), logged, binding, acted(a))
	}
	second := wire.Action{Time: s}
	var muted history
	for i := range time.Duration(6) {
		muted = append(muted, throttles(i*s, wire.Publish, second), sends(i*s+ms, wire.Publish))
	}
	busy := history{
		at(0, request(wire.Settle), acted(wire.Action{Verb: wire.Throttle, Time: s}), func(e *wire.Event) { e.Native = "Delete" }),
		at(0, reply(wire.Settle, 1), forged, binding, refused(wire.Busy), func(e *wire.Event) { e.Native = "Delete" }),
	}
	again := func(t time.Duration) wire.Event {
		return at(t, request(wire.Settle), func(e *wire.Event) { e.Native, e.Conn = "Delete", 2 })
	}
	tell(t, &honoursThrottle{Tolerance: 5 * ms}, []story{
		{"waits", history{throttles(0, wire.Poll, second), sends(s-ms, wire.Poll)}, Pass, "1 throttle"},
		{"polls at once", history{throttles(0, wire.Poll, second), sends(ms, wire.Poll)}, Fail, "1ms into a throttle of 1.0s"},
		{"the broker's own throttle", history{at(0, reply(wire.Poll, 0), logged, binding, func(e *wire.Event) { e.Throttle = s }), sends(ms, wire.Poll)}, Fail, ""},
		{"another connection", history{throttles(0, wire.Poll, second), sends(ms, wire.Poll, byClient(1)), sends(s, wire.Poll)}, Pass, ""},
		{"a version that need not wait", history{at(0, throttles(0, wire.Poll, second), func(e *wire.Event) { e.Binding = false }), sends(ms, wire.Poll)}, Inconclusive, "binds"},
		{"too short to judge", history{throttles(0, wire.Poll, wire.Action{Time: ms}), sends(0, wire.Poll)}, Inconclusive, "longer than 5ms"},
		{"pipelined publishes may cross it", history{throttles(0, wire.Publish, second), sends(ms, wire.Publish), sends(2*ms, wire.Publish), sends(s, wire.Publish)}, Inconclusive, "crossed"},
		{"keeps publishing", history{throttles(0, wire.Publish, second), sends(ms, wire.Publish), sends(200*ms, wire.Publish)}, Fail, ""},
		{"is early every time", muted, Fail, ""},
		{"can't know of a delayed throttle", history{
			throttles(0, wire.Poll, wire.Action{Time: s, Delay: s}), sends(ms, wire.Poll), at(s, released(1)), sends(2*s, wire.Poll),
		}, Pass, ""},
		{"retries a refused request early", append(busy, again(100*ms)), Fail, "Delete"},
		{"retries a refused request in time", append(busy[:2:2], again(s)), Pass, ""},
	})
}
