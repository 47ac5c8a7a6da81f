package badpeers

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	floodSize  = 256 << 10
	floodCount = 1200 // 300 MiB, which is past every limit on held bytes
)

// flood is a conversation in which one side's messages are large until it is told to relent.
type flood struct {
	*pair
	from  side
	large atomic.Int64 // how many large messages were begun

	mu       sync.Mutex
	sizes    []int
	relented bool
}

// message is the same for its sender and for its receiver.
func (f *flood) message(from side, n int) []byte {
	if from != f.from {
		return f.pair.message(from, f.next+n, small)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.sizes) <= n {
		size := small
		if !f.relented {
			size = floodSize
			f.large.Add(1)
		}
		f.sizes = append(f.sizes, size)
	}
	return f.pair.message(from, f.next+n, f.sizes[n])
}

// run floods until the sender is stuck or done, calls stuck, and requires that all arrives
// intact. With slow, the receiver reads nothing before stuck has returned.
func (f *flood) run(t *testing.T, slow bool, stuck func()) {
	var peers sync.WaitGroup
	wake := make(chan struct{})
	defer peers.Wait()
	defer close(wake)
	repeat := func(asleep bool, step func(n int) error) {
		peers.Go(func() {
			if asleep {
				<-wake
			}
			for n := range floodCount {
				if err := step(n); err != nil {
					t.Errorf("message %d: %v", n, err)
					f.ends[client].Close()
					f.ends[upstream].Close()
					return
				}
			}
		})
	}
	repeat(false, func(n int) error { return f.send(client, f.message(client, n)) })
	repeat(slow && f.from == upstream, func(n int) error { return f.expect(client, f.message(upstream, n)) })
	repeat(slow && f.from == client, func(n int) error {
		if err := f.expect(upstream, f.message(client, n)); err != nil {
			return err
		}
		return f.send(upstream, f.message(upstream, n))
	})
	for last := int64(-1); last != f.large.Load(); time.Sleep(time.Second) {
		last = f.large.Load()
	}
	f.mu.Lock()
	f.relented = true
	f.mu.Unlock()
	stuck()
}

func TestSlowReaderCausesBackPressure(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		bystander := r.open(t)
		for _, from := range []side{client, upstream} {
			f := &flood{pair: r.open(t), from: from}
			f.run(t, true, func() {
				if f.large.Load() == floodCount {
					t.Errorf("the %s was never made to wait", from)
				}
				bystander.exchange(t)
			})
			r.checkMemory(t, modest)
		}
	})
}

func TestHeldBytesAreBounded(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		fault := "{name: keep, type: delay, by: 1h, match: {op: publish}}"
		switch r.protocol {
		case "tcp":
			fault = "{name: keep, type: latency, latency: 1h, stream: upstream}"
		case "azure-blob":
			fault = "{name: keep, type: delay, by: 1h}"
		}
		f := &flood{pair: r.open(t), from: client}
		r.Call(t, "POST", "/v1/faults", fault)
		f.run(t, false, func() {
			if f.large.Load() == floodCount && !strings.Contains(r.Output(), "limit of") {
				t.Error("the client was never made to wait, and the log names no limit")
			}
			r.Call(t, "DELETE", "/v1/faults/keep", "")
		})
		t.Logf("%d MiB were sent before the client had to wait", f.large.Load()*floodSize>>20)
		r.checkMemory(t, modest+3*r.held)
	})
}
