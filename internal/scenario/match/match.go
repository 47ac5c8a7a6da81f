package match

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// MaxMessages is how many messages a match or a condition counts separately.
const MaxMessages = 1_000_000

// Match says which operations a fault fires on.
type Match struct {
	Filter
	Nth         *int          `yaml:"nth" doc:"Only this one of the matching operations, from 1. With every or times, the first."`
	Every       *int          `yaml:"every" doc:"Every so many of the matching operations."`
	Times       *int          `yaml:"times" doc:"At most this many times."`
	Per         Per           `yaml:"per" doc:"Count nth, every and times for each message separately."`
	Probability *float64      `yaml:"probability" doc:"The chance of firing, from 0 to 1, drawn from the run's seed."`
	After       time.Duration `yaml:"after" doc:"Not before this time into the run."`
	For         time.Duration `yaml:"for" doc:"For this long, from after."`
	Lasting     time.Duration `yaml:"lasting" doc:"For this long, from the first operation that it fires on."`
	Following   string        `yaml:"following" doc:"Only once the fault with this name has fired. after counts from then."`
}

// Per is what a match counts by.
type Per string

// PerMessage counts each message separately.
const PerMessage Per = "message"

// Choices lists the values.
func (Per) Choices() []string { return []string{string(PerMessage)} }

// Validate refuses a match that could never fire.
func (m *Match) Validate() error {
	switch {
	case m.Nth != nil && *m.Nth < 1:
		return errors.New("nth: operations are counted from 1; write 1 for the first")
	case m.Every != nil && *m.Every < 1:
		return errors.New("every: write 1 or more")
	case m.Times != nil && *m.Times < 1:
		return errors.New("times: the fault would never fire; write 1 or more")
	case m.Probability != nil && *m.Probability > 1:
		return errors.New("probability: write a number from 0 to 1, such as 0.25, or 25%")
	}
	return nil
}

// Counter applies a match to the events of one run.
type Counter struct {
	Match
	// Overflowed says that there were more messages than could be counted.
	Overflowed bool

	from, until time.Duration
	all         count
	messages    map[messageKey]*count
	current     *count
}

type count struct{ matched, fired int }

// Start returns a counter whose after is measured from now, or from Begin if it follows another fault.
func (m Match) Start(now time.Duration) *Counter {
	c := &Counter{Match: m, from: wire.Forever, until: wire.Forever, messages: map[messageKey]*count{}}
	if m.Following == "" {
		c.Begin(now)
	}
	return c
}

// Begin starts the match's time, unless it has started.
func (c *Counter) Begin(now time.Duration) {
	if c.from != wire.Forever {
		return
	}
	if c.from = now + c.After; c.For > 0 {
		c.until = c.from + c.For
	}
}

// Open reports whether the match's time includes now.
func (c *Counter) Open(now time.Duration) bool { return now >= c.from && now < c.until }

// Count counts an event that the filter allows, and says whether its turn has
// come. It does not match when counting is per message and it names none.
func (c *Counter) Count(e *wire.Event, rng *rand.Rand) (matched, due bool) {
	if c.current = c.countFor(e); c.current == nil {
		return false, false
	}
	c.current.matched++
	return true, c.due(c.current) && (c.Probability == nil || rng.Float64() < *c.Probability)
}

// Fire notes that the fault fired on the event last counted.
func (c *Counter) Fire(now time.Duration) {
	if c.current.fired++; c.Lasting > 0 {
		c.until = min(c.until, now+c.Lasting)
	}
}

// Relentless returns the time until which every matching operation is sure to be due.
func (c *Counter) Relentless() time.Duration {
	if c.Nth != nil && c.Every == nil || c.Times != nil || c.Every != nil && *c.Every > 1 || c.Probability != nil && *c.Probability < 1 {
		return 0
	}
	return c.until
}

func (c *Counter) due(n *count) bool {
	switch {
	case c.Times != nil && n.fired >= *c.Times, c.Nth != nil && n.matched < *c.Nth:
		return false
	case c.Every != nil && c.Nth != nil:
		return (n.matched-*c.Nth)%*c.Every == 0
	case c.Every != nil:
		return n.matched%*c.Every == 0
	default:
		return c.Nth == nil || c.Times != nil || n.matched == *c.Nth
	}
}

func (c *Counter) countFor(e *wire.Event) *count {
	if c.Per != PerMessage {
		return &c.all
	}
	for i := range e.Items {
		key := identity(e, &e.Items[i])
		if key == (messageKey{}) || !c.AllowsItem(e, &e.Items[i]) {
			continue
		}
		if c.messages[key] == nil {
			if c.Overflowed = len(c.messages) >= MaxMessages; c.Overflowed {
				return nil
			}
			c.messages[key] = &count{}
		}
		return c.messages[key]
	}
	return nil
}

// Bounded reports whether the match ends by itself: after a count, or a time.
func (c *Counter) Bounded() bool {
	return c.For+c.Lasting > 0 || c.Per != PerMessage && (c.Times != nil || c.Nth != nil && c.Every == nil)
}

// Spent reports whether the match can't fire again.
func (c *Counter) Spent(now time.Duration) bool {
	switch {
	case now >= c.until:
		return true
	case c.Per == PerMessage:
		return false
	case c.Times != nil:
		return c.all.fired >= *c.Times
	default:
		return c.Nth != nil && c.Every == nil && c.all.matched >= *c.Nth
	}
}
