package main

import (
	"net"
	"slices"
	"time"
)

const (
	small = 200
	large = 256 << 10
	// largeWindow is how many large messages are in flight.
	largeWindow = 8
)

func (t traffic) dial(h hop, buffer int) *peer {
	p := newPeer(must(net.Dial("tcp", h.addr)), buffer)
	check(t.open(p))
	return p
}

// stream publishes for a time, with a write for each message and up to window
// in flight. It returns the messages a second, and the hop's processor time for each.
func (t traffic) stream(h hop, size, window int, length time.Duration) (rate, cpu float64) {
	p := t.dial(h, 64<<10)
	defer p.Close()
	request, flying := t.request(size), make(chan struct{}, window-1)
	start, before, sent := time.Now(), h.cpu(), 0
	go func() {
		defer close(flying)
		for ; sent%16 != 0 || time.Since(start) < length; sent++ {
			flying <- struct{}{}
			check(p.send(request(uint32(sent))))
		}
	}()
	for range flying {
		check(t.reply(p))
	}
	return float64(sent) / time.Since(start).Seconds(), (h.cpu() - before).Seconds() / float64(sent)
}

// roundTrips publishes small messages one at a time, and returns how long each took, in microseconds.
func (t traffic) roundTrips(h hop, length time.Duration) []float64 {
	p := t.dial(h, 4<<10)
	defer p.Close()
	var took []float64
	for request, start := t.request(small), time.Now(); time.Since(start) < length; {
		sent := time.Now()
		check(p.send(request(uint32(len(took)))))
		check(t.reply(p))
		took = append(took, float64(time.Since(sent))/float64(time.Microsecond))
	}
	return took
}

// idleCost opens connections that each publish once, and returns the hop's resident KiB for each.
func (t traffic) idleCost(h hop, connections int) float64 {
	before, request := h.resident(), t.request(small)
	for range connections {
		p := t.dial(h, 1<<10)
		defer p.Close()
		check(p.send(request(0)))
		check(t.reply(p))
	}
	time.Sleep(time.Second)
	return (h.resident() - before) / float64(connections)
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}

func median(values []float64) float64 { return quantile(values, 0.5) }
