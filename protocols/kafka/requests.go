package kafka

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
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
	x, e := l.newExchange(a, frame, clientID), &l.requests.event
	l.describeRequest(e, x, req.body)
	if l.sessionExpired(x) {
		l.requests.lost = true
		defer l.disconnect(wire.ByClose)
	}
	if skip, err := l.observe(ctx, &l.requests); err != nil {
		return err
	} else if skip {
		return l.requests.Skip(len(frame))
	}
	if err := l.awaitUnmuted(ctx); err != nil {
		return err
	}
	switch body := req.body.(type) {
	case *kmsg.ApiVersionsRequest:
		l.greeting = body
	case *kmsg.MetadataRequest:
		l.makeNeededTopics(ctx, x, body)
	}
	if x.seq = e.Seq; e.Action.Outlives {
		return l.sendLate(ctx, e, x, &req)
	}
	return l.carryOut(&e.Action, x, &req, e.OneWay)
}

func (l *link) newExchange(a *api, frame, clientID []byte) *exchange {
	if l.node == "" {
		l.node = l.NodeAt(l.client.Target())
	}
	if string(clientID) != l.clientID {
		l.clientID = string(clientID)
	}
	x := exchanges.Get().(*exchange)
	x.api, x.correlation, x.node, x.clientID = a, be.Uint32(frame[lengthSize+4:]), l.node, l.clientID
	return x
}

// sessionExpired reports whether x comes after the lifetime that an edit gave the
// SASL session. A broker then closes the connection, unless the client is authenticating again.
func (l *link) sessionExpired(x *exchange) bool {
	ends := time.Duration(l.sessionEnds.Load())
	return ends > 0 && x.op != wire.Auth && l.hop.Now() > ends
}

// sendLate sends a request whose client may have gone. It waits for the response,
// so that the broker has acted before it can see the connection end.
func (l *link) sendLate(ctx context.Context, e *wire.Event, x *exchange, req *request) error {
	defer l.outliving.Store(false)
	answered := make(chan struct{})
	x.answered = answered
	if err := errors.Join(l.carryOut(&e.Action, x, req, e.OneWay), l.requests.Flush()); err != nil || e.OneWay {
		return err
	}
	return pipe.Await(ctx, answered)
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
		l.enforce(x.override.code, x)
		l.divert(x, req)
	}
	if err := l.sendEnforcement(x); err != nil {
		return err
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

// move carries out a Move. One that fails leaves the run inconclusive.
func (l *link) move(action *wire.Action, x *exchange) {
	var err error
	if action.Scope == wire.ScopeGroup {
		err = l.mover.MoveCoordinator(x.group)
	} else {
		for _, p := range x.covered(action) {
			err = errors.Join(err, l.mover.MoveLeader(l.topicOf(p), p.Index))
		}
	}
	if err != nil {
		l.cannotRead("the local broker could not carry out a move: %v", err)
	}
}

// divert keeps from the broker what x's override answers for.
//
// In place of a whole request the broker gets an ApiVersions, whose response holds
// the forged one's place in the order of responses. It repeats the client's own,
// because the broker takes the name of the client's software from the latest.
func (l *link) divert(x *exchange, req *request) {
	switch o := x.override; {
	case x.api.harmless:
	case !o.whole:
		shape.Remove(req.body, o.partitions)
		req.changed = true
	default:
		o.forged = o.apply(x.api, x.api.newResponse(), req.body)
		req.body, req.changed = cmp.Or(l.greeting, kmsg.NewPtrApiVersionsRequest()), true
		frame := ownRequest(req.body, x)
		req.header = frame[:len(frame)-len(req.body.AppendTo(nil))]
	}
}
