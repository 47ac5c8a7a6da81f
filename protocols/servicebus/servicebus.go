// Package servicebus relays Azure Service Bus and Event Hubs: AMQP 1.0 with
// locks, tokens sent to $cbs, and operations sent to $management.
//
// It is a dialect of amqprelay, which decodes the frames, emits the events and carries out the
// faults. This package decodes the requests to $cbs and $management into Auth, Renew, Settle,
// Poll, Publish and List events. It forges their replies when a fault fakes or refuses one,
// and shifts the times in them for clock skew.
//
// For each client it tracks which message and session each lock token belongs to, and when
// locks and tokens expire on the broker's clock. That way a delivery, its renewals and its
// settlement name the same lock in their events.
package servicebus

import (
	"time"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/amqprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// Protocol is Service Bus and Event Hubs, plain or over WebSocket.
var Protocol = protocols.Protocol{
	Name:      "servicebus",
	Summary:   "Azure Service Bus and Event Hubs over AMQP 1.0, plain or over WebSocket.",
	Support:   support(),
	Port:      5672,
	TLSPort:   5671,
	CheckCode: amqprelay.CheckCode,
	CheckEdit: annotations.CheckEdit,
	Codes:     transientCodes,
	New:       func() protocols.Settings { return &settings{} },
}

// annotations are those that the services put on a message, or read from it.
var annotations = amqprelay.Annotations{
	"x-opt-deadletter-source":       amqprelay.TypeString,
	"x-opt-enqueue-sequence-number": amqprelay.TypeLong,
	"x-opt-enqueued-time":           amqprelay.TypeTimestamp,
	"x-opt-locked-until":            amqprelay.TypeTimestamp,
	"x-opt-message-state":           amqprelay.TypeInt,
	"x-opt-offset":                  amqprelay.TypeString,
	"x-opt-partition-key":           amqprelay.TypeString,
	"x-opt-publisher":               amqprelay.TypeString,
	"x-opt-scheduled-enqueue-time":  amqprelay.TypeTimestamp,
	"x-opt-sequence-number":         amqprelay.TypeLong,
	"x-opt-via-partition-key":       amqprelay.TypeString,
}

func support() wire.Support {
	s := amqprelay.Support(wire.Other, wire.Auth, wire.Publish, wire.Poll, wire.Renew, wire.Settle, wire.List)
	s.Features |= wire.Locks | wire.Tokens
	for _, op := range []wire.Op{wire.Poll, wire.List} { // their answers can't be made up
		s.Requests[op] &^= wire.CanFake
	}
	for _, op := range []wire.Op{wire.Subscribe, wire.List} {
		s.Requests[op] |= wire.CanShift
	}
	for _, op := range []wire.Op{wire.Subscribe, wire.List, wire.Renew} {
		s.Replies[op] |= wire.CanShift
	}
	return s
}

// transientCodes lists the errors that the service documents as worth a retry.
func transientCodes(op wire.Op, _ string) []string {
	switch op {
	case wire.Subscribe, wire.Publish, wire.Renew, wire.Settle, wire.List:
		return []string{"com.microsoft:server-busy", "com.microsoft:timeout", "amqp:internal-error"}
	}
	return nil
}

type settings struct {
	Lock time.Duration `yaml:"lock" doc:"The lock duration of a remote broker's entities. It shows the broker's clock to within a round trip, so that a lapse can be judged."`
}

func (s *settings) Open(hop protocols.Hop) (protocols.Relay, error) {
	d := newDialect(hop, s.Lock, hop.Upstream().Local == nil)
	return &relay{amqprelay.Relay{
		Hop: hop, Dialect: d, Busy: "com.microsoft:server-busy", Detached: "amqp:link:detach-forced", Annotations: annotations,
	}}, nil
}

type relay struct{ amqprelay.Relay }
