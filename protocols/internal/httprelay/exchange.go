package httprelay

import (
	"context"
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
	"github.com/skewproxy/skewproxy/wire"
)

// exchange is one request on its way to a response. It carries out the actions.
type exchange struct {
	*session
	req     *Request
	call    Call
	entries []Call // those of a batch, or else the call alone
}

func (s *session) exchange(ctx context.Context, req *Request) error {
	x := &exchange{session: s, req: req, call: s.service.Decode(req)}
	if req.body.err != nil {
		return fmt.Errorf("read a request's body: %w", req.body.err)
	}
	x.reportUndecoded(&req.Message)
	events := x.requestEvents()
	action := x.observe(events, x.call.Batch != nil)
	// A delayed or held request is still forwarded if its client has given up on it.
	if err := pipe.Await(ctx, action.Gate); err != nil {
		return err
	}
	if action.Hurry && x.call.Hurry != nil {
		x.call.Hurry()
	}
	if action.Shift != 0 && x.call.ShiftRequest != nil {
		x.call.ShiftRequest(action.Shift)
	}
	switch action.Verb {
	case wire.Drop, wire.Disconnect:
		return x.drop(action)
	case wire.Fake:
		return x.answer(x.call.Fake())
	case wire.Refuse:
		return x.answer(x.service.Refuse(req, action.Code))
	case wire.Throttle:
		return x.throttle(ctx, action)
	default:
		return x.forward(ctx, action.Verb == wire.Duplicate)
	}
}

func (x *exchange) drop(action wire.Action) error {
	if action.Verb == wire.Disconnect {
		x.conn.Cut(action.How)
	}
	return x.discardUntilClosed()
}

func (x *exchange) throttle(ctx context.Context, action wire.Action) error {
	if err := x.answer(x.service.Throttle(x.req, action.Time)); err != nil || !action.Mute {
		return err
	}
	select {
	case <-time.After(action.Time):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// answer gives the client a response that the upstream knows nothing of.
func (x *exchange) answer(resp *Response) error {
	if err := x.req.body.discard(); err != nil {
		return fmt.Errorf("read a request's body: %w", err)
	}
	resp.Sent = x.hop.Now()
	resp.Received = resp.Sent
	var shift time.Duration
	for i := range x.entries {
		shift = x.observeForged(resp, i).Shift
	}
	return x.pass(resp, shift)
}

func (x *exchange) forward(ctx context.Context, twice bool) error {
	forwarded, withheld := x.splitEntries()
	if len(forwarded) == 0 {
		resp := x.call.Fake()
		x.call.Batch.Complete(resp, withheld)
		return x.answer(resp)
	}
	if len(withheld) > 0 {
		x.call.Batch.Keep(forwarded)
	}
	resp, err := x.fetchResponse(ctx, twice)
	if err != nil {
		return err
	}
	action, err := x.observeResponse(ctx, resp, forwarded)
	if err != nil {
		return err
	}
	switch action.Verb {
	case wire.Drop, wire.Disconnect:
		return x.drop(action)
	case wire.Refuse:
		return x.replace(x.service.Refuse(x.req, action.Code))
	}
	if len(withheld) > 0 && resp.OK() {
		x.call.Batch.Complete(resp, withheld)
	}
	for _, i := range withheld {
		x.observeForged(resp, i)
	}
	return x.pass(resp, action.Shift)
}

// splitEntries tells the entries that go upstream from those that are answered here.
func (x *exchange) splitEntries() (forwarded, withheld []int) {
	for i := range x.entries {
		if x.entries[i].Event.Reaches() {
			forwarded = append(forwarded, i)
		} else {
			withheld = append(withheld, i)
		}
	}
	return forwarded, withheld
}

func (x *exchange) fetchResponse(ctx context.Context, twice bool) (*Response, error) {
	if x.call.Answer != nil {
		if resp := x.call.Answer(); resp != nil {
			resp.Sent = x.hop.Now()
			resp.Received = resp.Sent
			return resp, nil
		}
	}
	if err := x.service.Forward(x.req); err != nil {
		return nil, err
	}
	linger := lingerFor
	if x.call.Event.Wait > 0 {
		linger = 0 // a long poll that nobody awaits must not take messages
	}
	if x.call.Deliveries != nil && x.req.body.rest == nil {
		x.client.watch() // messages must not be counted as delivered to a client that has gone
	}
	if twice {
		if _, err := x.roundTrip(ctx, x.req, linger); err != nil {
			return nil, err
		}
		x.closeUpstream()
	}
	return x.roundTrip(ctx, x.req, linger)
}

// replace answers in place of the upstream's response, whose body may be unread.
func (x *exchange) replace(resp *Response) error {
	err := x.finishUpload()
	x.closeUpstream()
	if err != nil {
		return err
	}
	x.req.body = body{}
	return x.answer(resp)
}

func (x *exchange) pass(resp *Response, shift time.Duration) error {
	if shift != 0 && x.call.Shift != nil {
		x.call.Shift(resp, shift)
	}
	return x.respond(x.req, resp)
}

// clientLeftBefore waits to see whether the client hangs up before a gate opens.
func (x *exchange) clientLeftBefore(gate <-chan struct{}) bool {
	if gate == nil || x.upload != nil {
		return false
	}
	select {
	case <-gate:
		return false
	case <-x.client.watch():
		return x.client.gone()
	}
}
