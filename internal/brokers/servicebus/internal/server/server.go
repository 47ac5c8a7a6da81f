// Package server is the listening end of AMQP 1.0: connections, sessions, links,
// credit and windows. What a link's address means is left to its user.
//
// One lock guards everything. The server holds it while it calls a handler, and a
// Link's methods must be called with it held. Nothing waits while holding it.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/skewproxy/skewproxy/internal/amqp10"
)

// Limits on what a peer may make the server keep.
const (
	MaxMessageSize = 100 << 20 // the most that Service Bus Premium takes
	maxFrameSize   = 64 << 10
	maxChannel     = 4999
	maxHandle      = 4999
	// maxUnsent is the output above which a connection is neither read nor given messages.
	maxUnsent = 1 << 20
)

// Server serves AMQP connections. It takes any credentials.
type Server struct {
	Lock sync.Locker
	// Attach is told of a new link. Sooner or later it calls Accept or Detach.
	Attach func(*Link)
	// Forgotten answers the settlement of a delivery that is no longer open.
	Forgotten error
	// Disconnected is told of a connection's end, after its links have closed. One
	// that ended without the peer's close frame is broken.
	Disconnected func(id ConnectionID, broken bool)
}

// ConnectionID tells connections apart. It can be a map's key.
type ConnectionID struct{ conn *conn }

// Serve accepts connections until ctx ends, then closes l and all of them.
func (s *Server) Serve(ctx context.Context, l net.Listener) {
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	var conns sync.WaitGroup
	defer conns.Wait()
	for ctx.Err() == nil {
		socket, err := l.Accept()
		if err != nil {
			pause(ctx) // out of descriptors, most likely
			continue
		}
		conns.Go(func() { newConn(s, socket).serve(ctx) })
	}
}

// Error is an error as AMQP carries it.
type Error struct{ Condition, Description string }

func (e *Error) Error() string { return e.Condition + ": " + e.Description }

// The error conditions of the specification that are in use.
const (
	DecodeError    = "amqp:decode-error"
	InvalidField   = "amqp:invalid-field"
	LimitExceeded  = "amqp:resource-limit-exceeded"
	NotAllowed     = "amqp:not-allowed"
	NotFound       = "amqp:not-found"
	NotImplemented = "amqp:not-implemented"
	Stolen         = "amqp:link:stolen"
	Unauthorized   = "amqp:unauthorized-access"
	tooLarge       = "amqp:link:message-size-exceeded"
)

// Errorf returns an *Error.
func Errorf(condition, format string, args ...any) error {
	return &Error{condition, fmt.Sprintf(format, args...)}
}

// AsError returns the *Error in err. Any other error counts as one of decoding.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{DecodeError, err.Error()}
}

func errorField(err error) amqp10.Value {
	if err == nil {
		return amqp10.Value{}
	}
	e := AsError(err)
	return amqp10.NewError(e.Condition, e.Description)
}

// outcome is the delivery state that reports err, or confirms the state that was asked for.
func outcome(asked amqp10.Value, err error) amqp10.Value {
	if err == nil {
		return amqp10.Confirmation(asked)
	}
	return amqp10.Compose(amqp10.Rejected, amqp10.Fields{amqp10.RejectedError: errorField(err)})
}
