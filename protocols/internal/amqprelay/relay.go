// Package amqprelay relays AMQP 1.0 for the protocols that are built on it.
//
// It decodes the SASL layer and every performative, over TCP or a WebSocket. For each
// connection it tracks the sessions, the links and every unsettled delivery. A transfer is
// a Publish or a Deliver, a client's disposition is a Settle, a consumer's attach is a
// Subscribe, and its flow is a Poll or a Drain. SASL is an Auth, an empty frame is a
// Heartbeat, and a detach, an end or a close is a Close.
//
// To observe a frame is to report it as an event and get back the faults' action. A frame
// that can't be forwarded at once is queued as a step. The step carries out the action
// when any delay or hold is over and the frames that must go first have gone (see
// order.go). It drops, copies or edits the frame, or forges the other peer's answer.
//
// Frames pass unchanged until a fault acts on their session. From then on the two
// peers have different views of it, so the session is translated: the relay rewrites
// delivery ids, delivery counts, credit and windows. A Dialect adds what one kind of
// broker means by addresses, locks and management requests.
//
// One mutex guards a connection's state. Nothing blocks under it: frames go to a
// writeQueue, which is written after the mutex is released.
package amqprelay

import (
	"context"
	"fmt"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
	"github.com/skewproxy/skewproxy/wire"
)

// The limits of one connection. Past any of them the relay goes blind: it forwards the rest of
// the connection without decoding it.
const (
	maxFrameSize = 128 << 20 // bytes in a frame
	maxHeld      = 256 << 20 // bytes held back, or in deliveries that are still arriving
	maxUnsettled = 1 << 20   // deliveries on one side of a session, or unanswered calls on a link
	maxLinks     = 1 << 16   // links of a session
)

// What can be done to each kind of event.
const (
	canAlways  = wire.CanDelay | wire.CanDisconnect
	canOnLink  = canAlways | wire.CanDetach
	canOneWay  = canOnLink | wire.CanDrop | wire.CanDuplicate
	canReply   = canOneWay | wire.CanRefuse
	canRequest = canReply | wire.CanThrottle | wire.CanFake

	canAttach    = canOnLink | wire.CanDrop | wire.CanRefuse
	canSASL      = canAlways | wire.CanDrop | wire.CanRefuse
	canDrain     = canOnLink | wire.CanDrop
	canHeartbeat = canAlways | wire.CanDrop
)

// Support returns what the relay can do in any dialect. calls lists the operations that a
// dialect also carries as calls, such as management requests.
func Support(calls ...wire.Op) wire.Support {
	s := wire.Support{
		Features: wire.Operations | wire.Redeliveries | wire.Digests,
		Requests: map[wire.Op]wire.Ability{
			wire.Other: canAttach | wire.CanThrottle, wire.Auth: canSASL,
			wire.Subscribe: canAttach | wire.CanThrottle, wire.Publish: canRequest | wire.CanShift,
			wire.Poll: canOnLink, wire.Drain: canDrain, wire.Settle: canRequest,
			wire.Heartbeat: canHeartbeat, wire.Close: canAlways,
		},
		Replies: map[wire.Op]wire.Ability{
			wire.Other: canAttach, wire.Auth: canSASL, wire.Subscribe: canAttach, wire.Publish: canReply,
			wire.Deliver: canOneWay | wire.CanShift | wire.CanChange, wire.Drain: canDrain, wire.Settle: canReply,
			wire.Heartbeat: canHeartbeat, wire.Close: canAlways,
		},
		Scopes: []wire.Scope{wire.ScopeLink, wire.ScopeSession},
	}
	for _, op := range calls {
		s.Requests[op] |= canRequest
		s.Replies[op] |= canReply
	}
	return s
}

// Relay serves one client's connections.
type Relay struct {
	Hop     protocols.Hop
	Dialect Dialect
	// Busy is the error that throttles a client. It is also the default for a fault that names
	// no error. Detached is the default for a fault that ends a link.
	Busy, Detached string
	// Annotations are those that an edit can name.
	Annotations Annotations
}

// Serve relays one connection, which may be plain AMQP or a WebSocket.
func (r *Relay) Serve(ctx context.Context, clientConn protocols.Conn) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	brokerConn, err := clientConn.Dial(ctx)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() {
		_ = clientConn.Close()
		_ = brokerConn.Close()
	})
	defer stop()

	clientStream, err := acceptClient(ctx, clientConn)
	if err != nil {
		return fmt.Errorf("the client's WebSocket handshake failed: %w", err)
	}
	brokerStream, err := connectBroker(ctx, brokerConn, r.Hop.Upstream())
	if err != nil {
		return fmt.Errorf("the broker's WebSocket handshake failed: %w", err)
	}
	c := newConn(ctx, r, clientConn, clientStream, brokerStream)
	defer c.finish()
	return pipe.Both(ctx, clientStream, brokerStream,
		func(ctx context.Context) error { return c.read(ctx, client, clientStream) },
		func(ctx context.Context) error { return c.read(ctx, broker, brokerStream) })
}
