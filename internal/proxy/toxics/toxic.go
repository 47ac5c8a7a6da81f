// Package toxics applies Toxiproxy's toxics to a client's socket.
//
// The toxics are Toxiproxy's own. The plumbing around them is ours: it keeps
// half-close, changes a live connection without waiting for it, draws toxicity
// from a seed and counts firings.
package toxics

import (
	"fmt"
	"math"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
	toxi "github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	maxMillis = int64(units.MaxDuration / time.Millisecond)
	maxSize   = math.MaxInt32
)

// Toxic is a toxic as Toxiproxy describes it.
type Toxic struct {
	Direction stream.Direction
	// Toxicity is the share of connections that it applies to.
	Toxicity float64
	// Attributes must not change once the toxic is in a Set.
	Attributes toxi.Toxic
}

// Toxic makes a Toxic its own Settings.
func (t Toxic) Toxic() Toxic { return t }

// Check refuses the attributes on which Toxiproxy's code would crash or overflow.
func (t Toxic) Check() error {
	switch a := t.Attributes.(type) {
	case *toxi.LatencyToxic:
		if err := within("latency", a.Latency, -maxMillis, maxMillis); err != nil {
			return err
		}
		return within("jitter", a.Jitter, -maxMillis, maxMillis)
	case *toxi.BandwidthToxic:
		return within("rate", a.Rate, 0, math.MaxInt64/100)
	case *toxi.SlowCloseToxic:
		return within("delay", a.Delay, -maxMillis, maxMillis)
	case *toxi.TimeoutToxic:
		return within("timeout", a.Timeout, -maxMillis, maxMillis)
	case *toxi.ResetToxic:
		return within("timeout", a.Timeout, -maxMillis, maxMillis)
	case *toxi.SlicerToxic:
		if err := within("average_size", int64(a.AverageSize), 1, maxSize); err != nil {
			return err
		}
		if err := within("size_variation", int64(a.SizeVariation), 0, int64(a.AverageSize)); err != nil {
			return err
		}
		return within("delay", int64(a.Delay), -maxSize, maxSize)
	}
	return nil
}

func within(key string, n, low, high int64) error {
	if n < low {
		return fmt.Errorf("%s: must be at least %d, not %d", key, low, n)
	}
	if n > high {
		return fmt.Errorf("%s: must be at most %d, not %d", key, high, n)
	}
	return nil
}

// impact says whether a toxic acts on a chunk that enters it, and for how long
// it may hold the chunk up. A nil chunk is the end of the stream.
func impact(attributes toxi.Toxic, chunk *stream.StreamChunk) (acts bool, wait time.Duration) {
	if chunk == nil {
		if a, ok := attributes.(*toxi.SlowCloseToxic); ok {
			return true, millis(a.Delay)
		}
		return false, 0
	}
	size := len(chunk.Data)
	switch a := attributes.(type) {
	case *toxi.LatencyToxic:
		return true, millis(a.Latency + max(a.Jitter, 0))
	case *toxi.BandwidthToxic:
		if a.Rate == 0 {
			return true, wire.Forever
		}
		return true, millis(int64(size)) / time.Duration(a.Rate)
	case *toxi.TimeoutToxic:
		if a.Timeout <= 0 {
			return true, wire.Forever
		}
		return true, millis(a.Timeout)
	case *toxi.ResetToxic:
		return false, millis(a.Timeout)
	case *toxi.SlicerToxic:
		slices := 2*size/a.AverageSize + 1 // halving leaves slices as small as half the average
		return a.Delay > 0 || size > a.AverageSize+a.SizeVariation, time.Duration(slices*a.Delay) * time.Microsecond
	}
	return false, 0
}

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// resetPeer stands in for Toxiproxy's reset_peer, whose wait can't be interrupted.
type resetPeer struct{ after time.Duration }

func (r resetPeer) Pipe(stub *toxi.ToxicStub) {
	select {
	case <-stub.Interrupt:
	case chunk := <-stub.Input:
		select {
		case <-time.After(r.after):
			stub.Close()
		case <-stub.Interrupt:
			if chunk != nil {
				stub.Output <- chunk
			}
		}
	}
}
