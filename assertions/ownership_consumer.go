package assertions

import (
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// groupConsumer is one consumer in a balancing group. It has no name until its first claim.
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

// consumer returns the consumer with the given name. A new name goes to the client's unnamed
// consumer, if it has one.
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

// noteActive records activity by m, and adds m to the group if it is not competing yet.
func (c *balancingGroup) noteActive(e *wire.Event, m *groupConsumer) {
	m.client, m.lastActive, m.lastSeq = e.Client, e.At, e.Seq
	if !m.competing {
		m.competing, c.steadyShares = true, ""
		c.consumers = append(c.consumers, m)
		c.restartClock(e.At)
	}
}

// vanished reports whether m seems to have exited unnoticed, or to have changed its name.
func (c *balancingGroup) vanished(m *groupConsumer, now time.Duration) bool {
	return m.share == 0 && now-m.lastActive > c.rules.Within/2 && (!c.run.running[m.client] || c.latest(m.client) != m)
}

// removeConsumers removes from the group the consumers for which gone is true.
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
