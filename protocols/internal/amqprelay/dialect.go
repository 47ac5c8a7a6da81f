package amqprelay

import (
	"iter"
	"time"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// Dialect adds what a kind of broker means by AMQP's frames. A client's
// connections share one, so it must be safe for concurrent use. The values that
// it is handed are valid only during the call.
type Dialect interface {
	// Resolve says what an address stands for.
	Resolve(address string) Node
	// Subscribe completes the event for either side's attach of a consumer's link.
	Subscribe(n *Node, e *wire.Event, attach amqp.Value)
	// ShiftAttach returns an attach with its times moved.
	ShiftAttach(attach amqp.Value, by time.Duration) amqp.Value
	// Published is told of each message that the client sends.
	Published(m *amqp.Message)
	// Delivered completes the item for a message that goes to the client. tag is
	// nil for one that needs no settling.
	Delivered(n *Node, item *wire.Item, tag []byte, m *amqp.Message)
	// Call completes the event for a request to a node that takes calls.
	Call(n *Node, e *wire.Event, request *amqp.Message) Call
}

// Node is what one link is attached to.
type Node struct {
	Address string
	// Entity, Group, Log and Partition go into the link's events.
	Entity, Group, Partition string
	Log                      bool
	// Calls marks a node whose messages are requests and their replies, such as $management.
	Calls bool
	// Defers marks a node that defers a message when a consumer settles it as
	// undeliverable-here.
	Defers bool
	// Lock is the lock that the link holds while it is attached, such as a session's. It may
	// be empty.
	Lock string
	// Asked is when the client attached the link, in run time.
	Asked time.Duration
}

// Call is one request to a node that takes calls.
type Call interface {
	// Replied completes the event for the reply.
	Replied(e *wire.Event, reply *amqp.Message)
	// Answer makes up a reply's application properties and body: the error, or
	// success if there is none.
	Answer(failure *Code) amqp.Message
	// Shift moves the times in the body of the request or its reply, in place.
	Shift(m *amqp.Message, by time.Duration)
	// Deliveries yields the messages that a reply hands over to the client.
	Deliveries(reply *amqp.Message) iter.Seq2[wire.Item, *amqp.Message]
}

// Plain is the dialect of the specification alone. Other dialects embed it.
type Plain struct{}

// Resolve takes the address for the entity.
func (Plain) Resolve(address string) Node { return Node{Entity: address} }

// Subscribe adds nothing.
func (Plain) Subscribe(*Node, *wire.Event, amqp.Value) {}

// ShiftAttach finds no times.
func (Plain) ShiftAttach(attach amqp.Value, _ time.Duration) amqp.Value { return attach }

// Published does nothing.
func (Plain) Published(*amqp.Message) {}

// Delivered adds nothing.
func (Plain) Delivered(*Node, *wire.Item, []byte, *amqp.Message) {}

// Call is never used, because no node takes calls.
func (Plain) Call(*Node, *wire.Event, *amqp.Message) Call { return nil }
