package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

func (l *link) relayRequest(ctx context.Context, frame []byte) error {
	a := apiOf(frame)
	req, clientID := decodeRequest(frame, a)
	defer req.recycle()
	if l.bareTokens.Load() && req.body == nil {
		return l.requests.Pass(len(frame)) // the tokens are over when a frame reads as a request
	}
	if bare := a.key == kmsg.SASLHandshake && a.version == 0; bare != l.bareTokens.Load() {
		l.bareTokens.Store(bare)
	}
	if l.node == "" {
		l.node = l.nodeAt(l.client.Target())
	}
	x := exchanges.Get().(*exchange)
	x.api, x.correlation, x.node = a, be.Uint32(frame[lengthSize+4:]), l.node
	e := &l.requests.event
	l.describeRequest(e, x, req.body, clientID)
	if skip, err := l.observe(ctx, &l.requests); err != nil {
		return err
	} else if skip {
		return l.requests.Skip(len(frame))
	}
	if err := l.awaitUnmuted(ctx); err != nil {
		return err
	}
	x.seq = e.Seq
	return l.carryOut(&e.Action, x, &req, e.OneWay)
}

// carryOut sends a request on as its action says.
func (l *link) carryOut(action *wire.Action, x *exchange, req *request, oneWay bool) error {
	copies := 1
	switch action.Verb {
	case wire.Move:
		l.move(action, x)
	case wire.Duplicate:
		copies = 2
	case wire.Refuse, wire.Fake:
		if oneWay {
			return l.requests.Skip(len(req.frame))
		}
		x.override = newOverride(action, x)
		x.override.divert(x, req)
	}
	if fetch, ok := req.body.(*kmsg.FetchRequest); ok && (action.Hurry || x.override != nil) {
		fetch.MaxWaitMillis, req.changed = 0, true
	}
	if err := l.await(x, oneWay, copies); err != nil {
		return err
	}
	if copies == 2 {
		if _, err := l.requests.Write(req.frame); err != nil {
			return err
		}
	}
	return req.forward(l.requests.Pipe)
}

// await hands x over to the responses' goroutine.
func (l *link) await(x *exchange, oneWay bool, copies int) error {
	if oneWay {
		x.recycle()
		return nil
	}
	correlation := x.correlation
	if err := l.unanswered.push(x); err != nil || copies == 1 {
		return err
	}
	return l.unanswered.push(&exchange{correlation: correlation, surplus: true})
}

func (l *link) move(action *wire.Action, x *exchange) {
	if action.Scope == wire.ScopeGroup {
		l.mover.MoveCoordinator(x.group)
		return
	}
	for _, p := range x.covered(action) {
		l.mover.MoveLeader(l.topicOf(p), p.Index)
	}
}

// divert keeps from the broker what the override answers for.
//
// In place of a whole request the broker gets ApiVersions v0, whose response holds
// the forged one's place in the order of responses.
func (o *override) divert(x *exchange, req *request) {
	switch {
	case x.api.harmless:
	case !o.whole:
		shape.Remove(req.body, o.partitions)
		req.changed = true
	default:
		o.forged = o.apply(x.api, x.api.newResponse(), req.body)
		req.body, req.changed = kmsg.NewPtrApiVersionsRequest(), true
		req.header = kmsg.NewRequestFormatter(kmsg.FormatterClientID("skewproxy")).AppendRequest(nil, req.body, int32(x.correlation))
	}
}
