package amqprelay

import (
	"maps"
	"slices"
	"strconv"
	"time"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// The codes of a SASL outcome that the relay sends.
const (
	saslBadCredentials = 1
	saslTransient      = 4
)

// sasl treats the client's init and the broker's outcome as one operation.
func (c *conn) sasl(f *frame, kind amqp.Kind) {
	var e *wire.Event
	switch init := c.handshake[amqp.SASLInit]; {
	case kind == amqp.SASLInit && f.from == client:
		op := wire.Auth
		if mechanism := c.fields[amqp.SASLInitMechanism]; mechanism.Is("ANONYMOUS") || mechanism.Is("MSSBCBS") {
			op = wire.Other // no credentials are presented
		}
		e = c.newEvent(op, client, kind.String(), nil, canSASL)
	case kind == amqp.SASLOutcome && f.from == broker && init != nil:
		e = c.newReply(init, nil, canSASL)
		if code := c.fields[amqp.SASLOutcomeCode].Int(); code != 0 {
			e.Refusal, e.Code = wire.Failed, strconv.FormatInt(code, 10)
			if code == saslBadCredentials {
				e.Refusal = wire.Unauthorized
			}
		}
	default:
		c.passLater(f, everywhere, barrier)
		return
	}
	a := c.observe(e)
	if f.from == client {
		c.handshake[kind] = newOperation(e)
	}
	switch a.Verb {
	case wire.Refuse:
		c.schedule(f, a, everywhere, barrier, func(*frame) { c.refuseSASL(c.errorFor(a)) })
	case wire.Drop: // what follows would make no sense without it
		a.Verb, a.How = wire.Disconnect, wire.BySilence
		fallthrough
	default:
		c.schedule(f, a, everywhere, barrier, c.pass)
	}
}

func (c *conn) refuseSASL(failure *Code) {
	code := uint8(saslTransient)
	if failure.Status == 401 {
		code = saslBadCredentials
	}
	c.observeForged(c.newReply(c.handshake[amqp.SASLInit], nil, 0), failure)
	outcome := amqp.Compose(amqp.SASLOutcome, amqp.Fields{amqp.SASLOutcomeCode: amqp.Ubyte(code)})
	c.write(client, amqp.Frame{Type: amqp.FrameSASL, Body: outcome}.Append(nil))
	c.disconnect(wire.ByClose)
}

func (c *conn) open(f *frame) {
	p := &c.peers[f.from]
	p.maxFrame, p.idleTimeout = maxFrameSize, time.Duration(c.fields[amqp.OpenIdleTimeout].Uint())*time.Millisecond
	if size := c.fields[amqp.OpenMaxFrameSize]; !size.IsNull() {
		p.maxFrame = int(min(max(size.Int(), amqp.MinMaxFrameSize), maxFrameSize))
	}
	timeout := 2 * p.idleTimeout // the specification has a peer state half of its real limit
	var a wire.Action
	if f.from == client {
		e := c.newEvent(wire.Other, client, "open", nil, canAlways)
		e.Timeout = timeout
		a = c.observe(e)
		c.handshake[amqp.Open] = newOperation(e)
	} else if request := c.handshake[amqp.Open]; request != nil {
		e := c.newReply(request, nil, canAlways)
		e.Timeout = timeout
		a = c.observe(e)
	}
	c.schedule(f, a, everywhere, barrier, func(f *frame) {
		c.pass(f)
		p.forwarded = opened
	})
}

// close is observed with no scope: the proxy observes the connection's own Close
// when the socket closes.
func (c *conn) close(f *frame) {
	p, err := &c.peers[f.from], c.fields[amqp.CloseError]
	a, request := c.observeClosing(f, nil, 0, c.peers[f.from.other()].left, c.handshake[amqp.Close], err)
	c.handshake[amqp.Close], p.left = request, true
	sessions := c.peers[client].sessions
	for _, channel := range slices.Sorted(maps.Keys(sessions)) {
		c.observeLinksClosed(sessions[channel], f.from, "close", err, false)
	}
	c.schedule(f, a, everywhere, barrier, func(f *frame) {
		c.pass(f)
		p.forwarded = ended
	})
}

// observeClosing observes a detach, an end or a close. answer says that the other peer closed
// first. When the client closes first, that is a request, and its operation is returned. When
// the client only answers the broker's close, there is no event.
func (c *conn) observeClosing(f *frame, l *link, scope wire.Scope, answer bool, request *operation, err amqp.Value) (wire.Action, *operation) {
	var e *wire.Event
	switch {
	case !answer:
		e = c.newClose(f.from, f.Body.Kind().String(), l, scope, err)
		e.Can = canAlways
	case f.from == broker && request != nil:
		e = c.newReply(request, l, canAlways)
		noteError(e, err)
	default:
		return wire.Action{}, nil
	}
	a := c.observe(e)
	if f.from == broker {
		return a, nil
	}
	return a, newOperation(e)
}

func (c *conn) newClose(from peerID, native string, l *link, scope wire.Scope, err amqp.Value) *wire.Event {
	e := c.newEvent(wire.Close, from, native, l, 0)
	e.Scope = scope
	noteError(e, err)
	if l != nil && (l.Lock != "" || l.Partition != "") {
		e.Items = append(e.Items, wire.Item{Partition: l.Partition, Lock: l.Lock})
	}
	return e
}
