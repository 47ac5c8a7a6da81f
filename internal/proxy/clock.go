package proxy

import (
	"sync"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// clock bounds how far a broker's clock is ahead of ours, from the stamps that
// it puts on things whose time we know.
type clock struct {
	proxy string
	local bool
	run   Run

	mu          sync.Mutex
	least, most time.Duration
	told        wire.Event // the last estimate in the trace
}

func newClock(proxy string, local bool, run Run) *clock {
	if local {
		return &clock{local: true, run: run}
	}
	return &clock{proxy: proxy, run: run, least: -wire.Forever, most: wire.Forever}
}

// reading is a stamp as run time, if the two clocks agreed.
func (c *clock) reading(stamp time.Time) time.Duration {
	return c.run.Now() + min(max(time.Until(stamp), -wire.Forever), wire.Forever)
}

func (c *clock) Learn(stamp time.Time, from, to time.Duration) {
	if c.local {
		return
	}
	reading := c.reading(stamp)
	least, most := reading-to, min(reading-from, wire.Forever)
	if from <= -wire.Forever {
		most = wire.Forever
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case least > c.most || most < c.least: // a clock has stepped or drifted: the truth lies between old and new
		c.least, c.most = min(least, c.most), max(most, c.least)
	default:
		c.least, c.most = max(c.least, least), min(c.most, most)
	}
	c.tell()
}

// bounds takes a clock that nothing bounds from above to be no further ahead than it has shown.
func (c *clock) bounds() (least, most time.Duration) {
	if c.most == wire.Forever {
		return c.least, max(0, c.least)
	}
	return c.least, c.most
}

// tell records the estimate when it has changed by a tenth of its error.
func (c *clock) tell() {
	least, most := c.bounds()
	e := wire.Event{Kind: wire.Clock, Proxy: c.proxy, Ahead: (least + most) / 2, Within: (most - least) / 2}
	if c.most == wire.Forever {
		e.Ahead, e.Within = most, most-least
	}
	change := (e.Ahead - c.told.Ahead).Abs() + (e.Within - c.told.Within).Abs()
	if c.told.Seq == 0 || change > max(c.told.Within/10, 10*time.Millisecond) {
		c.run.Observe(&e)
		c.told = e
	}
}

func (c *clock) Until(stamp time.Time) (until, slack time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.local {
		c.tell()
	}
	least, most := c.bounds()
	// An Until of zero would mean no lock.
	until = c.reading(stamp) - most
	return min(max(until, 1), wire.Forever), min(most-least, wire.Forever)
}
