package httprelay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
	"github.com/skewproxy/skewproxy/wire"
)

// exchange is one request on its way to a response. It carries out the actions.
type exchange struct {
	*session
	req  *Request
	call Call
}

func (s *session) exchange(ctx context.Context, req *Request) error {
	x := exchange{session: s, req: req, call: s.service.Decode(req)}
	if req.body.err != nil {
		return fmt.Errorf("read a request's body: %w", req.body.err)
	}
	x.observeRequest()
	action := x.call.Event.Action
	if err := pipe.Await(ctx, action.Gate); err != nil {
		return err
	}
	if action.Hurry && x.call.Hurry != nil {
		x.call.Hurry()
	}
	switch action.Verb {
	case wire.Drop, wire.Disconnect:
		return x.lose(action)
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

func (x *exchange) observeRequest() {
	e := &x.call.Event
	e.Side, e.Can = wire.Request, e.Can|RequestAbilities
	if x.req.body.rest != nil {
		e.Can &^= wire.CanDuplicate
	}
	if x.call.Fake != nil {
		e.Can |= wire.CanFake
	}
	if x.call.Hurry != nil {
		e.Can |= wire.CanHurry
	}
	x.noteUnread(&x.req.Message)
	x.conn.Observe(e)
}

func (x *exchange) noteUnread(m *Message) {
	if m.body.unread != "" {
		x.conn.Blind(m.body.unread)
	}
}

func (x *exchange) lose(action wire.Action) error {
	if action.Verb == wire.Disconnect {
		x.conn.Cut(action.How)
	}
	return x.fallSilent()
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
	e := x.replyEvent(resp)
	e.Forged, e.Can = true, e.Can&wire.CanShift
	x.conn.Observe(&e)
	return x.pass(resp, e.Action)
}

func (x *exchange) forward(ctx context.Context, twice bool) error {
	if err := x.service.Forward(x.req); err != nil {
		return err
	}
	linger := lingerFor
	if x.call.Event.Wait > 0 {
		linger = 0 // a long poll that nobody awaits must not take messages
	}
	resp, err := x.roundTrip(ctx, x.req, linger)
	if err == nil && twice {
		x.hangUp()
		resp, err = x.roundTrip(ctx, x.req, linger)
	}
	if err != nil {
		return err
	}
	e := x.replyEvent(resp)
	x.noteUnread(&resp.Message)
	x.conn.Observe(&e)
	if err := pipe.Await(ctx, e.Action.Gate); err != nil {
		return err
	}
	switch e.Action.Verb {
	case wire.Drop, wire.Disconnect:
		return x.lose(e.Action)
	case wire.Refuse:
		if err := x.finishUpload(); err != nil {
			return err
		}
		x.hangUp()
		x.req.body = body{}
		return x.answer(x.service.Refuse(x.req, e.Action.Code))
	default:
		return x.pass(resp, e.Action)
	}
}

func (x *exchange) replyEvent(resp *Response) wire.Event {
	asked := &x.call.Event
	e := wire.Event{
		Op: asked.Op, Side: wire.Reply, Native: asked.Native, Ref: asked.Seq, Entity: asked.Entity, Group: asked.Group,
		Outcome: asked.Outcome, Items: slices.Clone(asked.Items), Can: ReplyAbilities,
	}
	e.Refusal, e.Code = x.service.Refusal(resp)
	if x.call.Shift != nil {
		e.Can |= wire.CanShift
	}
	if x.call.Reply != nil {
		x.call.Reply(resp, &e)
	}
	return e
}

func (x *exchange) pass(resp *Response, action wire.Action) error {
	if action.Shift != 0 && x.call.Shift != nil {
		x.call.Shift(resp, action.Shift)
	}
	return x.respond(x.req, resp)
}
