package engine_test

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/engine"
	"github.com/skewproxy/skewproxy/internal/judge/trace"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/wire"
)

// judging returns an engine with the assertions and a running client.
func judging(b *testing.B, store trace.Store, assertions string) *engine.Engine {
	sc, err := scenario.Parse(scenario.Source{Data: []byte("proxies: {p: servicebus}\nassertions: " + assertions)}, scenario.Overrides{})
	if err != nil {
		b.Fatal(err)
	}
	g := engine.New(report.About{}, store)
	for _, spec := range sc.Assertions {
		if _, err := g.AddAssertion(spec); err != nil {
			b.Fatal(err)
		}
	}
	g.Observe(&wire.Event{Kind: wire.Started})
	b.ReportAllocs()
	return g
}

// consumer makes the events of a client that takes locked messages.
type consumer struct {
	*engine.Engine
	event wire.Event
	item  [1]wire.Item
}

func (c *consumer) subscribe(queue string) {
	c.Observe(&wire.Event{Kind: wire.Setup, Proxy: "p", Entity: queue, Count: 100_000_000})
	c.Observe(&wire.Event{Proxy: "p", Conn: 1, Link: queue, Tied: true, Entity: queue, Op: wire.Poll, Side: wire.Request, OneWay: true, Count: wire.Unlimited, Wait: wire.Forever})
}

func (c *consumer) deliver(queue string, n int) {
	id := strconv.Itoa(n)
	c.item[0] = wire.Item{Message: id, Lock: id, Attempt: 1, Until: c.Now() + time.Hour}
	c.event = wire.Event{Proxy: "p", Conn: 1, Link: queue, Tied: true, Entity: queue, Op: wire.Deliver, Side: wire.Reply, Items: c.item[:]}
	c.Observe(&c.event)
}

func (c *consumer) complete(queue string, n int) {
	id := strconv.Itoa(n)
	c.item[0] = wire.Item{Message: id, Lock: id}
	c.event = wire.Event{Proxy: "p", Conn: 1, Link: queue, Tied: true, Entity: queue, Op: wire.Settle, Side: wire.Request, Outcome: wire.Complete, OneWay: true, Items: c.item[:]}
	c.Observe(&c.event)
}

// BenchmarkQueues is a delivery and its settlement. Its cost must not grow with the number of queues that have a backlog.
func BenchmarkQueues(b *testing.B) {
	for _, count := range []int{10, 1000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			c := consumer{Engine: judging(b, new(trace.Window), "[recovers, idle-hang]")}
			queues := make([]string, count)
			for i := range queues {
				queues[i] = fmt.Sprint("queue-", i)
				c.subscribe(queues[i])
			}
			for n := 0; b.Loop(); n++ {
				c.deliver(queues[n%count], n)
				c.complete(queues[n%count], n)
			}
		})
	}
}

// BenchmarkHeldLocks is a delivery, a stall of the network and a settlement. Its cost must not grow with the prefetch.
func BenchmarkHeldLocks(b *testing.B) {
	for _, prefetch := range []int{50, 5000} {
		b.Run(strconv.Itoa(prefetch), func(b *testing.B) {
			c := consumer{Engine: judging(b, new(trace.Window), "[lock-renewal]")}
			c.subscribe("orders")
			for n := range prefetch {
				c.deliver("orders", n)
			}
			for n := 0; b.Loop(); n++ {
				c.deliver("orders", prefetch+n)
				c.Observe(&wire.Event{Kind: wire.Stalled, Proxy: "p", Conn: 1, Wait: time.Millisecond})
				c.complete("orders", n)
			}
		})
	}
}

// BenchmarkRunWithOut is a publish and its reply as `run --out` takes them: digested, judged as usual and traced.
func BenchmarkRunWithOut(b *testing.B) {
	writer, err := trace.Create(filepath.Join(b.TempDir(), "trace.jsonl"), report.About{})
	if err != nil {
		b.Fatal(err)
	}
	defer writer.Close()
	g, body := judging(b, writer, "[recovers, no-loss, in-order]"), make([]byte, 200)
	e := wire.Event{Proxy: "p", Conn: 1, Node: "0", Op: wire.Publish, Native: "Produce", Entity: "orders", Count: 1, Log: true, Ordered: true, Items: make([]wire.Item, 1)}
	for n := int64(0); b.Loop(); n++ {
		strconv.AppendInt(body[:0], n, 10)
		e.Side, e.Ref, e.Items[0] = wire.Request, 0, wire.Item{Partition: "0", Digest: g.Digest(body)}
		g.Observe(&e)
		e.Side, e.Ref, e.Items[0].Offset = wire.Reply, e.Seq, n
		g.Observe(&e)
	}
}

func BenchmarkDigestOfALargeBody(b *testing.B) {
	g, body := engine.New(report.About{}, new(trace.Window)), make([]byte, 256<<10)
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		g.Digest(body)
	}
}
