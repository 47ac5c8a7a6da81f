// Package httprelay relays HTTP/1.1 for the protocols that are built on it. It
// keeps connections alive, streams bodies, forwards the head of each message
// byte for byte, and carries out every action. A protocol plugs in as a [Service].
//
// A connection has one request in flight. The service decodes it into a [Call]. The relay
// emits a request event and a reply event for the call, or for each entry of a batch, and a
// Deliver for each message in a poll's response. Nothing is remembered from one request to the
// next.
//
// Each action is carried out before the request or the response is forwarded. For Refuse,
// Throttle and Fake the service makes up a response. After a Drop nothing more passes on the
// connection. A fault on one delivery, or on one entry of a batch, rewrites the list in the
// body.
package httprelay

import (
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// What the relay can do to any request or reply. A Call adds CanFake, CanHurry
// and CanShift by its functions.
const (
	RequestAbilities = wire.CanDrop | wire.CanRefuse | wire.CanThrottle | wire.CanDisconnect | wire.CanDelay | wire.CanOutlive
	ReplyAbilities   = wire.CanDrop | wire.CanRefuse | wire.CanDisconnect | wire.CanDelay

	canWholeResponse = wire.CanDisconnect | wire.CanDelay
	canEachDelivery  = wire.CanDrop | wire.CanDuplicate | wire.CanShift
	canEachEntry     = wire.CanFake | wire.CanRefuse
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
	// Reply completes the event for a response, real or forged. The event comes with the
	// request's operation, entity, outcome and items, and any refusal. What Reply adds to Can
	// applies only to a real response.
	Reply func(resp *Response, e *wire.Event)
	// Fake makes up the response to a request that succeeded.
	Fake func() *Response
	// Shift adds to every time in a response.
	Shift func(resp *Response, by time.Duration)
	// ShiftRequest adds to the times in the request.
	ShiftRequest func(by time.Duration)
	// Answer may return a response to use as the upstream's. The request is then not
	// forwarded.
	Answer func() *Response
	// Hurry changes a long poll into one that does not wait.
	Hurry func()
	// Deliveries finds the messages in a poll's successful response.
	Deliveries func(resp *Response) Deliveries
	// Batch stands in for Event and Reply in a request that holds several operations.
	Batch *Batch
}

// Deliveries are the messages in a response.
type Deliveries struct {
	List List
	// Items describes each of the list's members.
	Items []wire.Item
	// Shift returns a member with its times shifted.
	Shift func(member []byte, by time.Duration) []byte
	// Repeat, if set, makes the copy that the verb Duplicate lists after a member.
	// It returns nil for a copy that comes in a later response.
	Repeat func(member []byte) []byte
}

// Batch is a request whose entries succeed or fail one by one. Any entry can be faked or
// refused. Faults that act on the whole request, such as a delay, are decided on the first
// entry.
type Batch struct {
	// Entries need only their Event and Reply. There is at least one.
	Entries []Call
	// Keep cuts the request down to the entries with these indexes.
	Keep func(indexes []int)
	// Complete adds the results of the other entries, as their Actions say, to a
	// successful response. With no entry kept, that comes from the call's Fake.
	Complete func(resp *Response, indexes []int)
}

// Support declares the abilities that the relay gives each of a service's
// operations, and with Redeliveries its deliveries. The service adds those that
// only some calls have.
func Support(features wire.Feature, ops ...wire.Op) wire.Support {
	s := wire.Support{Features: features, Requests: map[wire.Op]wire.Ability{}, Replies: map[wire.Op]wire.Ability{}}
	for _, op := range append(ops, wire.Other) {
		s.Requests[op], s.Replies[op] = RequestAbilities, ReplyAbilities|wire.CanShift
	}
	if features.Has(wire.Redeliveries) {
		s.Replies[wire.Deliver] = canWholeResponse | canEachDelivery
	}
	return s
}

// QueueSupport is Support for a queue with visibility timeouts, whose answers can be faked.
func QueueSupport() wire.Support {
	acting := []wire.Op{wire.Publish, wire.Poll, wire.Renew, wire.Settle}
	s := Support(wire.Operations|wire.Locks|wire.Redeliveries|wire.Digests, append(acting, wire.List)...)
	for _, op := range acting {
		s.Requests[op] |= wire.CanFake
	}
	s.Requests[wire.Publish] |= wire.CanDuplicate
	return s
}
