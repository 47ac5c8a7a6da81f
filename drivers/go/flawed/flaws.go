package main

import (
	"context"
	"os"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// flaw is a mistake that real applications make, whatever their broker.
type flaw string

const (
	exitsZero       flaw = "exits-0"                  // exits with status 0, and closes nothing
	saysDoneEarly   flaw = "says-done-early"          // closes, says that it is done, and exits
	closesAndIdles  flaw = "closes-and-idles"         // closes, and lives on
	neverPolls      flaw = "never-polls"              // connects again, and asks for no messages
	onlyHeartbeats  flaw = "only-heartbeats"          // keeps what it has open, and only shows that it is alive
	hangs           flaw = "hangs-between-calls"      // never calls the SDK again
	givesUp         flaw = "gives-up-at-second-error" // survives one error, and stops working at the next
	holdsAMessage   flaw = "holds-a-message"          // renews one message's lock for ever
	neverSettles    flaw = "never-settles"            // goes on receiving, and settles nothing more
	skipsAMessage   flaw = "skips-a-message"          // ignores one message, however often it comes
	swallowsAnError flaw = "swallows-an-error"        // takes a failed publish or settlement for a success
	repeatsAPublish flaw = "repeats-a-publish"        // sends a confirmed message again
)

var flaws = []flaw{
	exitsZero, saysDoneEarly, closesAndIdles, neverPolls, onlyHeartbeats, hangs,
	givesUp, holdsAMessage, neverSettles, skipsAMessage, swallowsAnError, repeatsAPublish,
}

// moment says where the client was when its flaw acted, which decides what the wire can show of it.
type moment string

const (
	afterFailure moment = "after-failure" // its last call failed
	afterSuccess moment = "after-success"
)

func momentAfter(err error) moment {
	if err != nil {
		return afterFailure
	}
	return afterSuccess
}

// due reports whether the flaw's time has come. nth is the number of the message
// in hand, or 0 if there is none.
func (c *client) due(nth int) bool {
	seen, errors := c.troubles.sofar()
	switch {
	case c.flaw == givesUp:
		return errors >= 2
	case c.at > 0:
		return nth >= c.at
	default:
		return seen
	}
}

// acts reports whether the client has the flaw, and if so notes that it acts now.
func (c *client) acts(f flaw, when moment) bool {
	if c.flaw == f && !c.acted {
		c.acted = true
		c.notes.add("acted", string(when))
	}
	return c.flaw == f
}

// stopsWorking plays the flaws that end all work, if one is due. The role must
// return if it reports true.
func (c *client) stopsWorking(ctx context.Context, nth int, when moment) bool {
	if ctx.Err() != nil || !c.due(nth) {
		return false
	}
	switch {
	case c.acts(exitsZero, when):
		os.Exit(0)
	case c.acts(saysDoneEarly, when):
		return true
	case c.acts(closesAndIdles, when), c.acts(givesUp, when):
		c.broker.Close()
	case c.acts(neverPolls, when):
		c.broker.Close()
		for c.ping(ctx) != nil && contract.Sleep(ctx, backoff) {
			continue
		}
	case c.acts(onlyHeartbeats, when):
		for contract.Sleep(ctx, pollWait) {
			_ = c.ping(ctx) // the next one connects again
		}
	case c.acts(hangs, when):
	default:
		return false
	}
	<-ctx.Done()
	return true
}

func (c *client) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.broker.Ping(ctx)
}
