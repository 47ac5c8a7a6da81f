// Package amqprelay relays AMQP 1.0 for the protocols that are built on it.
//
// For each connection it follows the sessions, the links and every unsettled
// delivery. It observes each frame as an event when it is read, and carries out the
// event's action when the frames that must go before it have gone.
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

// The limits of one connection. Past any of them it is relayed without being understood.
const (
	maxFrameSize = 128 << 20 // bytes in a frame
	maxHeld      = 256 << 20 // bytes kept back or being collected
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

// Support returns what the relay does in any dialect, and for the operations
// that a dialect's calls stand for.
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
	// Busy is the error that throttles a client, and that a fault sends when it
	// names none. Detached is the one that ends a link when it names none.
	Busy, Detached string
	// Annotations are those that an edit can name.
	Annotations Annotations
}

// Serve relays one connection, which may be plain AMQP or a WebSocket.
func (r *Relay) Serve(ctx context.Context, front protocols.Conn) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	back, err := front.Dial(ctx)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() {
		_ = front.Close()
		_ = back.Close()
	})
	defer stop()

	near, err := acceptClient(ctx, front)
	if err != nil {
		return fmt.Errorf("the client's WebSocket handshake failed: %w", err)
	}
	far, err := reachBroker(ctx, back, r.Hop.Upstream())
	if err != nil {
		return fmt.Errorf("the broker's WebSocket handshake failed: %w", err)
	}
	c := newConn(ctx, r, front, near, far)
	defer c.finish()
	return pipe.Both(ctx, near, far,
		func(ctx context.Context) error { return c.read(ctx, client, near) },
		func(ctx context.Context) error { return c.read(ctx, broker, far) })
}
