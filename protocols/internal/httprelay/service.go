// Package httprelay relays HTTP/1.1 for the protocols that are built on it. It
// keeps connections alive, streams bodies, forwards the head of each message
// byte for byte, and carries out every action. A protocol plugs in as a [Service].
package httprelay

import (
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// What the relay can do to any request or reply. A Call adds CanFake, CanHurry
// and CanShift by its functions.
const (
	RequestAbilities = wire.CanDrop | wire.CanRefuse | wire.CanThrottle | wire.CanDisconnect | wire.CanDelay
	ReplyAbilities   = wire.CanDrop | wire.CanRefuse | wire.CanDisconnect | wire.CanDelay
)

// Service is one HTTP API. Its methods are called concurrently.
type Service interface {
	// Decode says what a request is. One that it does not know has Op Other.
	Decode(req *Request) Call
	// Forward readies a request for the upstream, just before it leaves.
	Forward(req *Request) error
	// Received is shown every response of the upstream, before it is decoded.
	Received(resp *Response)
	// Refusal returns the error that a response carries, if any.
	Refusal(resp *Response) (wire.Refusal, string)
	// Refuse makes up an error response. An empty code asks for a transient one.
	Refuse(req *Request, code string) *Response
	// Throttle makes up the response that tells a client to back off.
	Throttle(req *Request, wait time.Duration) *Response
}

// Call is one request, and what can be done with it. Any function may be nil.
type Call struct {
	// Event describes the request. The relay sets its Side and adds to its Can.
	// CanDuplicate asks that the request may be sent twice, if its body is small.
	Event wire.Event
	// Reply completes the event for a response, whether true or made up. It comes
	// with the request's operation, entity, outcome and items, and any refusal.
	Reply func(resp *Response, e *wire.Event)
	// Fake makes up the response to a request that succeeded.
	Fake func() *Response
	// Shift adds to every time in a response.
	Shift func(resp *Response, by time.Duration)
	// Hurry changes a long poll into one that does not wait.
	Hurry func()
}

// Support declares the abilities that the relay gives each of a service's
// operations. The service adds those that only some calls have.
func Support(features wire.Feature, ops ...wire.Op) wire.Support {
	s := wire.Support{Features: features, Requests: map[wire.Op]wire.Ability{}, Replies: map[wire.Op]wire.Ability{}}
	for _, op := range append(ops, wire.Other) {
		s.Requests[op], s.Replies[op] = RequestAbilities, ReplyAbilities|wire.CanShift
	}
	return s
}
