package main

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// coldStart delays replies as a broker with empty caches does.
type coldStart struct {
	First time.Duration `yaml:"first" doc:"The delay of the first reply. Each later one is a quarter shorter."`

	last time.Duration
}

// Validate refuses settings that make no sense. An error that begins with a key is reported at that key.
func (c *coldStart) Validate() error {
	if c.First <= 0 {
		return errors.New("first: write a time above zero, such as 2s")
	}
	return nil
}

// Applies accepts the replies that the protocol is able to delay.
func (*coldStart) Applies(e *wire.Event) bool {
	return e.Side == wire.Reply && e.Can.Has(wire.CanDelay)
}

// Decide returns the next delay.
func (c *coldStart) Decide(*wire.Event, *rand.Rand) wire.Action {
	if c.last == 0 {
		c.last = c.First
	} else {
		c.last -= c.last / 4
	}
	return wire.Action{Delay: c.last}
}
