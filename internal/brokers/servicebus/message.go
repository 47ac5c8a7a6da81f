package servicebus

import (
	"bytes"
	"crypto/rand"
	"time"

	"github.com/skewproxy/skewproxy/internal/amqp10"
)

// The annotations that the broker reads or adds.
const (
	enqueuedTime   = "x-opt-enqueued-time"
	lockToken      = "x-opt-lock-token"
	lockedUntil    = "x-opt-locked-until"
	messageState   = "x-opt-message-state"
	eventOffset    = "x-opt-offset"
	scheduledTime  = "x-opt-scheduled-enqueue-time"
	sequenceNumber = "x-opt-sequence-number"
)

// state has the values of x-opt-message-state.
type state int32

const (
	active state = iota
	deferred
	scheduled
)

// message is a message in a queue.
type message struct {
	amqp10.Message
	sequence int64
	size     int // as counted in namespace.stored
	session  string
	key      []byte // its Key as it was sent, before the broker gave it an id
	enqueued time.Time
	state    state
	failures int    // deliveries that were abandoned or lapsed
	lock     *lock  // while a receiver has it
	due      *timer // while it is scheduled
}

// withID gives a message an id if it has none, as the service does.
func withID(m amqp10.Message) amqp10.Message {
	if m.Properties.Field(amqp10.PropertiesMessageID).IsNull() {
		m.Properties = m.Properties.With(amqp10.PropertiesMessageID, amqp10.String(rand.Text()))
	}
	return m
}

// sent returns the message without an id that the broker gave it.
func (m *message) sent() amqp10.Message {
	out := m.Message
	if !bytes.Equal(out.Key(), m.key) {
		out.Properties = out.Properties.With(amqp10.PropertiesMessageID, amqp10.Value{})
	}
	return out
}

func (m *message) expired() bool {
	ttl := m.Header.Field(amqp10.HeaderTTL).Int()
	return ttl > 0 && time.Since(m.enqueued) > time.Duration(ttl)*time.Millisecond
}

// setProperties adds a map's entries to the application's properties.
func (m *message) setProperties(entries amqp10.Value) {
	for key, value := range entries.Pairs() {
		if !value.IsNull() {
			m.ApplicationProperties = m.ApplicationProperties.Put(amqp10.String(key.Text()), value)
		}
	}
}

// encode returns the message as a receiver sees it, with its lock if it is given one.
func (m *message) encode(l *lock) []byte {
	out := m.Message
	out.Header = out.Header.With(amqp10.HeaderDeliveryCount, amqp10.Uint(uint32(m.failures)))
	out.Annotations = out.Annotations.
		Put(amqp10.Symbol(enqueuedTime), amqp10.Timestamp(m.enqueued)).
		Put(amqp10.Symbol(sequenceNumber), amqp10.Long(m.sequence)).
		Put(amqp10.Symbol(messageState), amqp10.Int(int32(m.state)))
	out.DeliveryAnnotations = amqp10.Value{}
	if l != nil {
		out.DeliveryAnnotations = amqp10.Map(amqp10.Symbol(lockToken), amqp10.UUID(l.token))
		out.Annotations = out.Annotations.Put(amqp10.Symbol(lockedUntil), amqp10.Timestamp(l.lease.until))
	}
	return out.Append(nil)
}

func newToken() (token [16]byte) {
	_, _ = rand.Read(token[:])
	return token
}

// record returns a map with string keys, as management requests and replies have.
func record(entries map[string]amqp10.Value) amqp10.Value {
	var pairs []amqp10.Value
	for key, value := range entries {
		pairs = append(pairs, amqp10.String(key), value)
	}
	return amqp10.Map(pairs...)
}
