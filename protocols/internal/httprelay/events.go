package httprelay

import (
	"context"
	"slices"

	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
	"github.com/skewproxy/skewproxy/wire"
)

// observe records the events of one HTTP message, and returns the action for the
// message as a whole. The first event decides it, and the others share it.
// With perEntry set, each event is faked or refused on its own.
func (x *exchange) observe(events []*wire.Event, perEntry bool) wire.Action {
	x.conn.Observe(events[0])
	action := events[0].Action
	if perEntry && (action.Verb == wire.Fake || action.Verb == wire.Refuse) {
		action.Verb, action.Code = wire.Pass, ""
	}
	x.observeFollowers(events[1:], events[0].Seq, action)
	return action
}

// observeFollowers records the other events of an HTTP message. They share the action of the
// event whose Seq is leader.
func (x *exchange) observeFollowers(events []*wire.Event, leader uint64, action wire.Action) {
	action.Gate, action.Items = nil, nil
	for _, e := range events {
		if action.Verb != wire.Pass {
			e.Can = 0
		}
		e.Action, e.Along, e.Behind = action, true, leader
		x.conn.Observe(e)
	}
}

func (x *exchange) reportUndecoded(m *Message) {
	if m.body.whyUndecoded != "" {
		x.conn.Blind(m.body.whyUndecoded)
	}
}

func (x *exchange) requestEvents() []*wire.Event {
	x.entries = []Call{x.call}
	if x.call.Batch != nil {
		x.entries = x.call.Batch.Entries
	}
	events := make([]*wire.Event, len(x.entries))
	for i := range x.entries {
		events[i] = &x.entries[i].Event
		events[i].Side = wire.Request
		if x.call.Batch != nil {
			events[i].Can = canEachEntry
		}
	}
	first := events[0]
	first.Can |= RequestAbilities
	if x.req.body.rest != nil {
		first.Can &^= wire.CanDuplicate
	}
	if x.call.Fake != nil {
		first.Can |= wire.CanFake
	}
	if x.call.Hurry != nil {
		first.Can |= wire.CanHurry
	}
	if x.call.ShiftRequest != nil {
		first.Can |= wire.CanShift
	}
	return events
}

func (x *exchange) replyEvent(resp *Response, entry int, forged bool) *wire.Event {
	asked := &x.entries[entry].Event
	e := &wire.Event{
		Op: asked.Op, Side: wire.Reply, Native: asked.Native, Ref: asked.Seq, Entity: asked.Entity, Group: asked.Group,
		Member: asked.Member, Outcome: asked.Outcome, Items: slices.Clone(asked.Items), Forged: forged,
	}
	e.Refusal, e.Code = x.service.Refusal(resp)
	e.Uncertain = !forged && e.Refusal != wire.Accepted && resp.outcomeUnknown()
	if complete := x.entries[entry].Reply; complete != nil {
		complete(resp, e)
	}
	return e
}

func (x *exchange) observeForged(resp *Response, entry int) wire.Action {
	e := x.replyEvent(resp, entry, true)
	e.Can = 0
	if x.call.Shift != nil {
		e.Can = wire.CanShift
	}
	x.conn.Observe(e)
	return e.Action
}

// observeResponse records the replies to the given entries, and the deliveries
// among them. It returns the action for the response once nothing holds it back.
func (x *exchange) observeResponse(ctx context.Context, resp *Response, entries []int) (wire.Action, error) {
	events := make([]*wire.Event, len(entries))
	for i, entry := range entries {
		events[i] = x.replyEvent(resp, entry, false)
	}
	events[0].Can |= ReplyAbilities
	if x.call.Shift != nil {
		events[0].Can |= wire.CanShift
	}
	var messages Deliveries
	if x.call.Deliveries != nil && resp.OK() {
		messages = x.call.Deliveries(resp)
		events[0].Count = len(messages.Items)
	}
	x.reportUndecoded(&resp.Message)
	if events[0].Op == wire.Renew && x.client.gone() {
		// A client that has given up waiting never learns the lock's new name. It may
		// only have half-closed, so the response still goes out.
		events[0].Action.Verb = wire.Drop
		x.observe(events, false)
		return wire.Action{}, nil
	}
	action := x.observe(events, false)
	if len(messages.Items) > 0 {
		x.deliver(resp, messages, events[0].Seq, &action)
	}
	if len(messages.Items) > 0 && x.clientLeftBefore(action.Gate) {
		return action, errConnDone // closing before the Released event tells the assertions that they never arrived
	}
	return action, pipe.Await(ctx, action.Gate)
}

// deliver records a response's messages and carries out what is done to each. If
// no fault has acted on the response, the first message may still decide its action.
func (x *exchange) deliver(resp *Response, messages Deliveries, leader uint64, action *wire.Action) {
	events := make([]*wire.Event, len(messages.Items))
	for i := range events {
		events[i] = &wire.Event{
			Op: wire.Deliver, Side: wire.Reply, Native: x.call.Event.Native, Entity: x.call.Event.Entity,
			Items: messages.Items[i : i+1], Can: canEachDelivery,
		}
	}
	if x.client.gone() && action.Verb == wire.Pass {
		// A client that has hung up is not blamed for these messages. It may only have
		// half-closed, so the response still goes out.
		x.observeFollowers(events, leader, wire.Action{Verb: wire.Drop})
		return
	}
	followers := events
	if action.Verb == wire.Pass && !action.Kept() {
		first := events[0]
		first.Can |= canWholeResponse
		x.conn.Observe(first)
		leader = first.Seq
		action.Delay, action.Held, action.Gate = first.Action.Delay, first.Action.Held, first.Action.Gate
		followers = events[1:]
		if first.Action.Verb == wire.Disconnect {
			action.Verb, action.How = wire.Disconnect, first.Action.How
		}
	}
	shared := *action
	shared.Shift = 0 // each message has its own times
	x.observeFollowers(followers, leader, shared)
	messages.rewrite(resp, events)
}

// rewrite drops, repeats and shifts a response's messages as their events say.
func (d Deliveries) rewrite(resp *Response, events []*wire.Event) {
	var members [][]byte
	touched := false
	for i, e := range events {
		member := d.List.Members[i]
		if e.Action.Shift != 0 {
			member = d.Shift(member, e.Action.Shift)
		}
		switch e.Action.Verb {
		case wire.Drop:
		case wire.Duplicate:
			members = d.appendTwice(members, member)
		default:
			members = append(members, member)
		}
		touched = touched || e.Action.Shift != 0 || e.Action.Verb != wire.Pass
	}
	if touched {
		resp.SetBody(d.List.With(members))
	}
}

func (d Deliveries) appendTwice(members [][]byte, member []byte) [][]byte {
	again := member
	if d.Repeat != nil {
		again = d.Repeat(member)
	}
	if again == nil {
		return append(members, member)
	}
	return append(members, member, again)
}
