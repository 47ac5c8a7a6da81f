package assertions

import (
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// claimant is a consumer. A client that has only listed is one with no name.
type claimant struct {
	name      string
	client    int
	share     int
	heard     time.Duration
	lastSeq   uint64
	competing bool

	refusals int
	lastLoss [3]uint64 // its last listing, the write that made it stale, and the refusal
	listing  uint64
}

func (c *contest) exit(e *wire.Event) {
	c.dismiss(e.At, func(m *claimant) bool { return m.client == e.Client })
	c.measure(e.At)
}

// claimant returns the consumer with the given name, which takes over from its client's nameless one.
func (c *contest) claimant(e *wire.Event, name string) *claimant {
	m := c.owners[name]
	if m == nil {
		m = c.latest(e.Client)
		if m == nil || m.name != "" {
			m = &claimant{}
		}
		m.name, c.owners[name] = name, m
	}
	return m
}

// latest returns the consumer that joined last from a client, or nil.
func (c *contest) latest(client int) *claimant {
	for _, m := range slices.Backward(c.claimants) {
		if m.client == client {
			return m
		}
	}
	return nil
}

// hear notes a sign of life from m, which joins the contest if it was not in it.
func (c *contest) hear(e *wire.Event, m *claimant) {
	m.client, m.heard, m.lastSeq = e.Client, e.At, e.Seq
	if !m.competing {
		m.competing, c.steadyShares = true, ""
		c.claimants = append(c.claimants, m)
		c.disturb(e.At)
	}
}

// vanished reports whether m seems to have died unseen, or to go by a new name.
func (c *contest) vanished(m *claimant, now time.Duration) bool {
	return m.share == 0 && now-m.heard > c.rules.Within/2 && (!c.run.running[m.client] || c.latest(m.client) != m)
}

// dismiss takes the consumers that have gone out of the contest.
func (c *contest) dismiss(now time.Duration, gone func(*claimant) bool) {
	left := false
	for _, m := range c.claimants {
		if gone(m) {
			m.competing, left = false, true
		}
	}
	if left {
		c.claimants = slices.DeleteFunc(c.claimants, func(m *claimant) bool { return !m.competing })
		c.disturb(now)
	}
}
