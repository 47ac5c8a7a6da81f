package match

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// Condition is something to wait for on the wire.
type Condition struct {
	Filter
	Side       wire.Side     `yaml:"side" doc:"Count requests as they are sent, or replies whatever they say. Left out, operations that succeeded count."`
	Count      int           `yaml:"count" doc:"How many matching operations it takes. Left out, 1."`
	Partitions int           `yaml:"partitions" doc:"How many different partitions they must concern."`
	Messages   int           `yaml:"messages" doc:"How many different messages they must concern."`
	Quiet      time.Duration `yaml:"quiet" doc:"Also wait for their burst to end: until none has come for this long."`
	Then       time.Duration `yaml:"then" doc:"Wait this much longer once the condition is met."`
}

// Validate refuses a condition that takes more than can be counted.
func (c *Condition) Validate() error {
	if max(c.Messages, c.Partitions) > MaxMessages {
		return fmt.Errorf("it is over the limit of %d different messages or partitions; use count", MaxMessages)
	}
	return nil
}

// Watch follows a condition through the events after its start.
type Watch struct {
	Condition
	seen                 int
	partitions, messages map[messageKey]bool
	met                  time.Duration
	reached              bool
}

// Start returns a watch that has seen nothing yet.
func (c Condition) Start() *Watch {
	return &Watch{Condition: c, partitions: map[messageKey]bool{}, messages: map[messageKey]bool{}}
}

// Observe counts e. It returns true when that sets or moves the time at which the wait ends.
func (w *Watch) Observe(e *wire.Event) (end time.Duration, moved bool) {
	if e.Kind != wire.Traffic || w.reached && e.At >= w.met || !w.Allows(e) || !w.counts(e) {
		return 0, false
	}
	w.seen++
	for i := range e.Items {
		w.note(e, &e.Items[i])
	}
	if w.seen < w.Count || len(w.partitions) < w.Partitions || len(w.messages) < w.Messages {
		return 0, false
	}
	w.reached, w.met = true, e.At+w.Quiet
	return w.met + w.Then, true
}

func (w *Watch) counts(e *wire.Event) bool {
	switch {
	case w.Side != 0:
		return e.Side == w.Side
	case e.Side == wire.Request:
		// Opening and closing a connection get no reply.
		return (e.OneWay || e.Op == wire.Connect || e.Op == wire.Close) && e.Reaches()
	default:
		// A message that the broker has settled can't be settled again, so it counts even if the reply is lost.
		return !e.Forged && !e.Refused() && (e.Reaches() || e.Op == wire.Settle && w.Messages > 0)
	}
}

func (w *Watch) note(e *wire.Event, item *wire.Item) {
	if !w.AllowsItem(e, item) {
		return
	}
	if item.Partition != "" && len(w.partitions) < w.Partitions {
		w.partitions[messageKey{proxy: e.Proxy, entity: e.EntityOf(item), partition: item.Partition}] = true
	}
	if key := identity(e, item); key != (messageKey{}) && len(w.messages) < w.Messages {
		w.messages[key] = true
	}
}
