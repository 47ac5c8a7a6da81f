package contract

import (
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

var (
	settle  = wire.Event{Proxy: "p", Conn: 1, Op: wire.Settle, Side: wire.Request}
	delayed = wire.Event{Proxy: "p", Conn: 1, Op: wire.Settle, Side: wire.Reply, Ref: 1, Action: wire.Action{Delay: time.Second}}
	// bareRelease is what the HTTP relays of revision 0 recorded for the later entries of a batch.
	bareRelease = wire.Event{Kind: wire.Released, Proxy: "p", Conn: 1, Ref: 2}
)

func with(e wire.Event, change func(*wire.Event)) wire.Event {
	change(&e)
	return e
}

func check(events []wire.Event, prepare func(*wire.Event)) error {
	var c Checker
	for i, e := range events {
		e.Seq = uint64(i + 1)
		prepare(&e)
		if err := c.Check(&e); err != nil {
			return err
		}
	}
	return nil
}

func TestBreachesAreNamed(t *testing.T) {
	release := with(bareRelease, func(e *wire.Event) { e.Op, e.Side = wire.Settle, wire.Reply })
	for want, events := range map[string][]wire.Event{
		"Op and Side of the event that it frees": {settle, delayed, bareRelease},
		"delayed or held":                        {settle, delayed, release, release},
		"not an earlier event":                   {delayed},
		"its request's Proxy, Client and Conn":   {settle, with(delayed, func(e *wire.Event) { e.Conn = 2 })},
		"Tied needs a Link":                      {with(settle, func(e *wire.Event) { e.Tied = true })},
		"needs a Side":                           {with(settle, func(e *wire.Event) { e.Side = 0 })},
	} {
		if err := check(events, func(*wire.Event) {}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOlderEventsKeepTheContractOnceUpgraded(t *testing.T) {
	if err := check([]wire.Event{settle, delayed, bareRelease}, new(Upgrader).Upgrade); err != nil {
		t.Error(err)
	}
}

func TestTheTrackerCountsWhatAClientWaitsFor(t *testing.T) {
	poll := with(settle, func(e *wire.Event) { e.Op, e.Ordered = wire.Poll, true })
	lost := with(poll, func(e *wire.Event) { e.Side, e.Ref, e.Action.Verb = wire.Reply, 4, wire.Drop })
	var tracker Tracker
	for i, step := range []struct {
		e                    wire.Event
		holds, polls, awaits int
		origin               uint64
	}{
		{settle, 0, 0, 1, 0}, {delayed, 1, 0, 0, 1}, {bareRelease, 0, 0, 0, 2},
		{poll, 0, 1, 0, 0}, {settle, 0, 1, 1, 0}, {lost, 0, 0, 0, 4}, {settle, 0, 0, 0, 0},
	} {
		e, origin := step.e, uint64(0)
		e.Seq = uint64(i + 1)
		if tracker.Follow(&e); e.Origin != nil {
			origin = e.Origin.Seq
		}
		if e.Holds != step.holds || e.Polls != step.polls || e.Awaits != step.awaits || origin != step.origin {
			t.Errorf("event %d has %d holds, %d polls, %d awaits and origin %d", e.Seq, e.Holds, e.Polls, e.Awaits, origin)
		}
	}
}
