package kafka

import (
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

func (l *link) relayResponse(ctx context.Context, frame []byte) error {
	x := l.unanswered.take(be.Uint32(frame[lengthSize:]))
	switch {
	case x == nil && !l.responses.lost: // a SASL token, or some broker's answer to acks=0
		return l.responses.Pass(len(frame))
	case x == nil || x.surplus:
		return l.responses.Skip(len(frame))
	}
	defer x.recycle()
	if x.answered != nil {
		defer close(x.answered)
	}
	resp := l.responseTo(x, frame)
	defer resp.recycle()
	if skip, err := l.observeResponse(ctx, x, &resp); err != nil {
		return err
	} else if skip {
		return l.responses.Skip(len(frame))
	}
	if err := l.keepClientHere(x.api, &resp); err != nil {
		return err
	}
	return resp.forward(l.responses.Pipe)
}

// responseTo decodes a frame, and puts in it what a fault decided of its request.
func (l *link) responseTo(x *exchange, frame []byte) response {
	o := x.override
	if o != nil && o.forged != nil {
		header := frame[: lengthSize+responseHeaderSize : lengthSize+responseHeaderSize]
		if x.api.taggedResponse() {
			header = append(header, 0)
		}
		return response{frame: frame, header: header, body: o.forged, changed: true}
	}
	resp := decodeResponse(frame, x.api)
	l.learnFrom(resp.body, x)
	if o != nil && resp.body != nil {
		resp.body, resp.changed = o.apply(x.api, resp.body, resp.body), true
	}
	return resp
}

func (l *link) learnFrom(body kmsg.Response, x *exchange) {
	switch r := body.(type) {
	case *kmsg.MetadataResponse:
		l.learnTopics(x.clientID, r)
	case *kmsg.SASLAuthenticateResponse:
		l.sessionEnds.Store(0)
	case *kmsg.FetchResponse:
		if x.newSession != nil && r.SessionID != 0 {
			l.openSession(sessionKey{l.client.Target(), r.SessionID}, x.newSession)
		}
	}
}

// observeResponse observes a response and the delivery within it, and carries out their actions.
func (l *link) observeResponse(ctx context.Context, x *exchange, resp *response) (skip bool, err error) {
	e := &l.responses.event
	l.describeResponse(e, x, resp.body)
	if skip, err = l.observe(ctx, &l.responses); skip {
		return true, err
	}
	l.alter(&e.Action, x, resp)
	if fetch, ok := resp.body.(*kmsg.FetchResponse); ok {
		return l.deliver(ctx, x, fetch, resp)
	}
	if beat, ok := resp.body.(*kmsg.ConsumerGroupHeartbeatResponse); ok && beat.Assignment != nil && x.op == wire.Heartbeat {
		l.observeAssignment(x, beat)
	}
	return false, nil
}

// alter carries out the action on a reply.
func (l *link) alter(action *wire.Action, x *exchange, resp *response) {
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
			l.mutedUntil.Store(int64(l.hop.Now() + action.Time))
		}
	case wire.Refuse:
		l.refuse(newOverride(action, x), x, resp)
	case wire.Change:
		l.edit(action, x, resp)
	}
}

// refuse puts an error in place of what the broker said, and observes the result.
func (l *link) refuse(o *override, x *exchange, resp *response) {
	resp.body, resp.changed = o.apply(x.api, resp.body, resp.body), true
	x.override = o
	l.enforce(o.code, x)
	l.observeForged(x, resp)
}

// observeForged observes a response as a fault has left it.
func (l *link) observeForged(x *exchange, resp *response) (e wire.Event) {
	l.describeResponse(&e, x, resp.body)
	e.Forged, e.Can = true, 0
	l.client.Observe(&e)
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

// keepClientHere changes whatever would lead the client round the proxy, or to a
// version that it can't read.
func (l *link) keepClientHere(a *api, resp *response) error {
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
	if !a.addresses {
		return nil
	}
	changed, err := l.advertise(resp.body)
	resp.changed = resp.changed || changed
	return err
}
