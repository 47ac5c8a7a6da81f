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

// relayRequest decodes one request, observes it and carries out its action.
func (c *connection) relayRequest(ctx context.Context, frame []byte) error {
	a := apiOf(frame)
	req, clientID := decodeRequest(frame, a)
	defer req.recycle()
	if c.rawSASL.Load() && req.body == nil {
		return c.requests.Pass(len(frame)) // the tokens are over when a frame reads as a request
	}
	if bare := a.key == kmsg.SASLHandshake && a.version == 0; bare != c.rawSASL.Load() {
		c.rawSASL.Store(bare)
	}
	x, e := c.newExchange(a, frame, clientID), &c.requests.event
	c.describeRequest(e, x, req.body)
	if c.sessionExpired(x) {
		c.requests.dropping = true
		defer c.disconnect(wire.ByClose)
	}
	if skip, err := c.observe(ctx, &c.requests); err != nil {
		return err
	} else if skip {
		return c.requests.Skip(len(frame))
	}
	if err := c.awaitUnmuted(ctx); err != nil {
		return err
	}
	switch body := req.body.(type) {
	case *kmsg.ApiVersionsRequest:
		c.lastAPIVersions = body
	case *kmsg.MetadataRequest:
		c.createNeededTopics(ctx, x, body)
	}
	x.seq = e.Seq
	if e.Action.Outlives {
		return c.sendLate(ctx, e, x, &req)
	}
	return c.applyRequestAction(&e.Action, x, &req, e.OneWay)
}

func (c *connection) newExchange(a *api, frame, clientID []byte) *exchange {
	if c.node == "" {
		c.node = c.NodeAt(c.client.Target())
	}
	if string(clientID) != c.clientID {
		c.clientID = string(clientID)
	}
	x := exchanges.Get().(*exchange)
	x.api, x.correlation, x.node, x.clientID = a, be.Uint32(frame[lengthSize+4:]), c.node, c.clientID
	return x
}

// sessionExpired reports whether x comes after the lifetime that an edit gave the
// SASL session. A broker then closes the connection, unless the client is authenticating again.
func (c *connection) sessionExpired(x *exchange) bool {
	ends := time.Duration(c.sessionEnds.Load())
	return ends > 0 && x.op != wire.Auth && c.hop.Now() > ends
}

// sendLate sends a request whose client may have gone. It waits for the response,
// so that the broker has acted before it can see the connection end.
func (c *connection) sendLate(ctx context.Context, e *wire.Event, x *exchange, req *request) error {
	defer c.sendingLate.Store(false)
	answered := make(chan struct{})
	x.answered = answered
	if err := errors.Join(c.applyRequestAction(&e.Action, x, req, e.OneWay), c.requests.Flush()); err != nil || e.OneWay {
		return err
	}
	return pipe.Await(ctx, answered)
}

// applyRequestAction sends a request on as its action says.
func (c *connection) applyRequestAction(action *wire.Action, x *exchange, req *request, oneWay bool) error {
	copies := 1
	switch action.Verb {
	case wire.Move:
		c.move(action, x)
	case wire.Duplicate:
		copies = 2
	case wire.Refuse, wire.Fake:
		if oneWay {
			return c.requests.Skip(len(req.frame))
		}
		x.override = newOverride(action, x)
		c.enforce(x.override.code, x)
		c.withhold(x, req)
	}
	if err := c.sendEnforcement(x); err != nil {
		return err
	}
	if fetch, ok := req.body.(*kmsg.FetchRequest); ok && (action.Hurry || x.override != nil) {
		fetch.MaxWaitMillis, req.changed = 0, true
	}
	if err := c.expectResponse(x, oneWay, copies); err != nil {
		return err
	}
	if copies == 2 {
		if _, err := c.requests.Write(req.frame); err != nil {
			return err
		}
	}
	return req.forward(c.requests.Pipe)
}

// expectResponse hands x over to the responses' goroutine.
func (c *connection) expectResponse(x *exchange, oneWay bool, copies int) error {
	if oneWay {
		x.recycle()
		return nil
	}
	correlation := x.correlation
	if err := c.unanswered.push(x); err != nil || copies == 1 {
		return err
	}
	return c.unanswered.push(&exchange{correlation: correlation, hiddenFromClient: true})
}

// move carries out a Move. One that fails leaves the run inconclusive.
func (c *connection) move(action *wire.Action, x *exchange) {
	var err error
	if action.Scope == wire.ScopeGroup {
		err = c.mover.MoveCoordinator(x.group)
	} else {
		for _, p := range x.covered(action) {
			err = errors.Join(err, c.mover.MoveLeader(c.topicOf(p), p.Index))
		}
	}
	if err != nil {
		c.reportBlind("the local broker could not carry out a move: %v", err)
	}
}

// withhold removes from a request the partitions that x's override answers for.
//
// If the whole request is withheld, the broker gets an ApiVersions instead. Its response is
// later replaced by the forged one, which keeps the responses in order. The relay repeats the
// client's own ApiVersions, because the broker takes the name of the client's software from
// the latest.
func (c *connection) withhold(x *exchange, req *request) {
	switch o := x.override; {
	case x.api.alwaysForwarded:
	case !o.whole:
		shape.Remove(req.body, o.partitions)
		req.changed = true
	default:
		o.forged = o.apply(x.api, x.api.newResponse(), req.body)
		req.body, req.changed = cmp.Or(c.lastAPIVersions, kmsg.NewPtrApiVersionsRequest()), true
		frame := ownRequest(req.body, x)
		req.header = frame[:len(frame)-len(req.body.AppendTo(nil))]
	}
}
