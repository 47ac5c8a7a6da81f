package engine_test

import (
	"testing"

	"github.com/skewproxy/skewproxy/wire"
)

// BenchmarkPublish is a publish and its reply, with a fault armed and an assertion following them.
func BenchmarkPublish(b *testing.B) {
	g := start(b, 1, "{type: drop, match: {op: settle}}\nassertions: [idle-hang]")
	g.Observe(&wire.Event{Kind: wire.Declared, Native: string(wire.KeepsPublishing)})
	e := wire.Event{Proxy: "p", Conn: 1, Op: wire.Publish, Entity: "orders", Count: 1, Items: make([]wire.Item, 1)}
	for b.Loop() {
		e.Side, e.Ref = wire.Request, 0
		g.Observe(&e)
		e.Side, e.Ref = wire.Reply, e.Seq
		g.Observe(&e)
	}
}
