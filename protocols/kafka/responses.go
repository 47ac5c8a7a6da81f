package kafka

import (
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// relayResponse matches one response to its request, observes it and carries out its action.
func (c *connection) relayResponse(ctx context.Context, frame []byte) error {
	x := c.unanswered.take(be.Uint32(frame[lengthSize:]))
	switch {
	case x == nil && !c.responses.dropping: // a SASL token, or some broker's answer to acks=0
		return c.responses.Pass(len(frame))
	case x == nil || x.hiddenFromClient:
		return c.responses.Skip(len(frame))
	}
	defer x.recycle()
	if x.answered != nil {
		defer close(x.answered)
	}
	resp := c.responseTo(x, frame)
	defer resp.recycle()
	if skip, err := c.observeResponse(ctx, x, &resp); err != nil {
		return err
	} else if skip {
		return c.responses.Skip(len(frame))
	}
	if err := c.rewriteForProxy(x.api, &resp); err != nil {
		return err
	}
	return resp.forward(c.responses.Pipe)
}

// responseTo decodes a response, and applies the override that a fault set on its request.
func (c *connection) responseTo(x *exchange, frame []byte) response {
	o := x.override
	if o != nil && o.forged != nil {
		header := frame[: lengthSize+responseHeaderSize : lengthSize+responseHeaderSize]
		if x.api.taggedResponse() {
			header = append(header, 0)
		}
		return response{frame: frame, header: header, body: o.forged, changed: true}
	}
	resp := decodeResponse(frame, x.api)
	c.learnFrom(resp.body, x)
	if o != nil && resp.body != nil {
		resp.body, resp.changed = o.apply(x.api, resp.body, resp.body), true
	}
	return resp
}

func (c *connection) learnFrom(body kmsg.Response, x *exchange) {
	switch r := body.(type) {
	case *kmsg.MetadataResponse:
		c.learnTopics(x.clientID, r)
	case *kmsg.SASLAuthenticateResponse:
		c.sessionEnds.Store(0)
	case *kmsg.FetchResponse:
		if x.newSession != nil && r.SessionID != 0 {
			c.openSession(sessionKey{c.client.Target(), r.SessionID}, x.newSession)
		}
	}
}

// observeResponse observes a response and the delivery within it, and carries out their actions.
func (c *connection) observeResponse(ctx context.Context, x *exchange, resp *response) (skip bool, err error) {
	e := &c.responses.event
	c.describeResponse(e, x, resp.body)
	if skip, err = c.observe(ctx, &c.responses); skip {
		return true, err
	}
	c.applyReplyAction(&e.Action, x, resp)
	if fetch, ok := resp.body.(*kmsg.FetchResponse); ok {
		return c.deliver(ctx, x, fetch, resp)
	}
	if beat, ok := resp.body.(*kmsg.ConsumerGroupHeartbeatResponse); ok && beat.Assignment != nil && x.op == wire.Heartbeat {
		c.observeAssignment(x, beat)
	}
	return false, nil
}

// applyReplyAction carries out the action on a reply.
func (c *connection) applyReplyAction(action *wire.Action, x *exchange, resp *response) {
	if action.Shift != 0 {
		for stamp := range brokerTimes(resp.body) {
			*stamp += action.Shift.Milliseconds()
			resp.changed = true
		}
	}
	switch action.Verb {
	case wire.Throttle:
		resp.body.(kmsg.SetThrottleResponse).SetThrottle(wholeMillis(action.Time))
		resp.changed = true
		if action.Mute && action.Time > 0 {
			c.mutedUntil.Store(int64(c.hop.Now() + action.Time))
		}
	case wire.Refuse:
		c.refuse(newOverride(action, x), x, resp)
	case wire.Change:
		c.edit(action, x, resp)
	}
}

// refuse puts an error in place of what the broker said, and observes the result.
func (c *connection) refuse(o *override, x *exchange, resp *response) {
	resp.body, resp.changed = o.apply(x.api, resp.body, resp.body), true
	x.override = o
	c.enforce(o.code, x)
	c.observeForged(x, resp)
}

// observeForged observes a response as a fault has left it.
func (c *connection) observeForged(x *exchange, resp *response) (e wire.Event) {
	c.describeResponse(&e, x, resp.body)
	e.Forged, e.Can = true, 0
	c.client.Observe(&e)
	return e
}

// wholeMillis rounds away from zero, so that no throttle vanishes.
func wholeMillis(d time.Duration) int32 {
	millis := min(math.Ceil(float64(d.Abs())/float64(time.Millisecond)), math.MaxInt32)
	return int32(math.Copysign(millis, float64(d)))
}

// brokerTimes yields the times that the broker stamped in a response, other than a Fetch's.
func brokerTimes(body kmsg.Response) func(func(*int64) bool) {
	return func(yield func(*int64) bool) {
		for n := range shape.Nodes(body) {
			for _, name := range []string{"LogAppendTime", "IssueTimestamp", "ExpiryTimestamp", "MaxTimestamp"} {
				if stamp := shape.Field[int64](n, name); stamp != nil && *stamp > 0 && !yield(stamp) {
					return
				}
			}
		}
	}
}

// rewriteForProxy replaces the brokers' addresses with the proxy's listeners, so that the
// client can't bypass the proxy. It also caps the API versions at those that the relay can
// decode.
func (c *connection) rewriteForProxy(a *api, resp *response) error {
	switch r := resp.body.(type) {
	case nil:
		return nil
	case *kmsg.ApiVersionsResponse:
		resp.changed = capVersions(r) || resp.changed
	case *kmsg.ProduceResponse:
		if len(r.Brokers) == 0 {
			return nil
		}
	case *kmsg.FetchResponse:
		if len(r.Brokers) == 0 {
			return nil
		}
	}
	if !a.namesBrokers {
		return nil
	}
	changed, err := c.advertise(resp.body)
	resp.changed = resp.changed || changed
	return err
}
