package assertions

import (
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// groupConsumer is a consumer. A client that has only listed is one with no name.
type groupConsumer struct {
	name       string
	client     int
	share      int
	lastActive time.Duration
	lastSeq    uint64
	competing  bool

	refusals     int
	lastConflict [3]uint64 // its last listing, the write that made it stale, and the refusal
	listing      uint64
}

func (c *balancingGroup) exit(e *wire.Event) {
	c.removeConsumers(e.At, func(m *groupConsumer) bool { return m.client == e.Client })
	c.measure(e.At)
}

// consumer returns the consumer with the given name, which takes over from its client's nameless one.
func (c *balancingGroup) consumer(e *wire.Event, name string) *groupConsumer {
	m := c.owners[name]
	if m == nil {
		m = c.latest(e.Client)
		if m == nil || m.name != "" {
			m = &groupConsumer{}
		}
		m.name, c.owners[name] = name, m
	}
	return m
}

// latest returns the consumer that joined last from a client, or nil.
func (c *balancingGroup) latest(client int) *groupConsumer {
	for _, m := range slices.Backward(c.consumers) {
		if m.client == client {
			return m
		}
	}
	return nil
}

// noteActive notes a sign of life from m, which joins the contest if it was not in it.
func (c *balancingGroup) noteActive(e *wire.Event, m *groupConsumer) {
	m.client, m.lastActive, m.lastSeq = e.Client, e.At, e.Seq
	if !m.competing {
		m.competing, c.steadyShares = true, ""
		c.consumers = append(c.consumers, m)
		c.restartClock(e.At)
	}
}

// vanished reports whether m seems to have died unseen, or to go by a new name.
func (c *balancingGroup) vanished(m *groupConsumer, now time.Duration) bool {
	return m.share == 0 && now-m.lastActive > c.rules.Within/2 && (!c.run.running[m.client] || c.latest(m.client) != m)
}

// removeConsumers takes the consumers that have gone out of the contest.
func (c *balancingGroup) removeConsumers(now time.Duration, gone func(*groupConsumer) bool) {
	left := false
	for _, m := range c.consumers {
		if gone(m) {
			m.competing, left = false, true
		}
	}
	if left {
		c.consumers = slices.DeleteFunc(c.consumers, func(m *groupConsumer) bool { return !m.competing })
		c.restartClock(now)
	}
}
