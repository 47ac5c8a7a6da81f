// Package amqp091 relays AMQP 0-9-1, with RabbitMQ's extensions.
//
// Each direction of a connection is read one command at a time: a method, with its
// message if it has one. The session turns the command into events, and carries out
// the faults' action before it reads the next. For each channel it tracks the open
// calls, the consumers, the unacknowledged deliveries, the unconfirmed publishes and
// the transaction. When a fault drops or repeats a message, it renumbers the later
// tags, so that neither peer sees a gap.
package amqp091

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

// What can be done to any frame, and to each kind of operation on an open channel.
const (
	inTransit  = wire.CanDrop | wire.CanDelay | wire.CanDisconnect
	onAnswer   = inTransit | wire.CanDetach | wire.CanRefuse
	onRequest  = onAnswer | wire.CanBlock | wire.CanFake
	onDelivery = inTransit | wire.CanDetach | wire.CanBlock
)

// Protocol is AMQP 0-9-1.
var Protocol = protocols.Protocol{
	Name:    "amqp091",
	Summary: "RabbitMQ, and other brokers that speak AMQP 0-9-1.",
	Support: wire.Support{
		Features: wire.Operations | wire.Locks | wire.Redeliveries | wire.Digests | wire.Transactions,
		Requests: map[wire.Op]wire.Ability{
			wire.Other:     onRequest,
			wire.Auth:      inTransit | wire.CanRefuse,
			wire.Subscribe: onRequest,
			wire.Publish:   onRequest | wire.CanShift,
			wire.Poll:      onRequest,
			wire.Settle:    onRequest,
			wire.Transact:  onRequest,
			wire.Heartbeat: inTransit,
			wire.Close:     onRequest,
		},
		Replies: map[wire.Op]wire.Ability{
			wire.Other:     onAnswer,
			wire.Auth:      inTransit | wire.CanRefuse,
			wire.Subscribe: onAnswer,
			wire.Publish:   onAnswer,
			wire.Poll:      onAnswer,
			wire.Deliver:   onDelivery | wire.CanDuplicate | wire.CanShift,
			wire.Transact:  onAnswer,
			wire.Heartbeat: inTransit,
			wire.Close:     onAnswer,
		},
		Scopes: []wire.Scope{wire.ScopeLink, wire.ScopeConsumer},
	},
	Port:      5672,
	TLSPort:   5671,
	CheckCode: checkCode,
	Codes:     transientCodes,
	New:       func() protocols.Settings { return &settings{} },
}

// nack is the error that refuses a publish and leaves its channel open.
const nack = "nack"

func checkCode(code string) error {
	if code == "" || strings.EqualFold(code, nack) || frame.ParseCode(code) != 0 {
		return nil
	}
	return fmt.Errorf("%q is not an error of AMQP 0-9-1; write %s, or the name or the number of one of %s",
		code, nack, strings.Join(frame.CodeNames(), ", "))
}

// transientCodes gives what RabbitMQ answers while a node restarts. NOT_FOUND
// then means that the queue's node is down.
func transientCodes(op wire.Op, native string) []string {
	restart := []string{frame.ConnectionForced.String(), frame.InternalError.String()}
	switch {
	case op == wire.Publish:
		return append([]string{nack}, restart...)
	case op == wire.Subscribe, op == wire.Poll, native == frame.QueueDeclare.String():
		return append([]string{frame.NotFound.String()}, restart...)
	case op == wire.Settle, op == wire.Transact, op == wire.Other:
		return restart
	default:
		return nil
	}
}

type settings struct {
	ConsumerTimeout time.Duration `yaml:"consumer_timeout" doc:"The consumer timeout of a remote broker, which the wire does not show. Left out, a delivery is known to have timed out only when the broker says so."`
	Heartbeat       time.Duration `yaml:"heartbeat" doc:"The heartbeat interval that the broker proposes, in whole seconds. Left out, its own, which is 60s by default."`

	numbers numbering
}

// Validate refuses a heartbeat that connection.tune can't hold.
func (s *settings) Validate() error {
	if s.Heartbeat%time.Second != 0 || s.Heartbeat > math.MaxUint16*time.Second {
		return fmt.Errorf("heartbeat: AMQP takes whole seconds up to 18h, not %s", s.Heartbeat)
	}
	return nil
}

// RabbitMQ's defaults: the consumer timeout, and how often it is checked.
const defaultTimeout, defaultTick = 30 * time.Minute, time.Minute

func (s *settings) Open(hop protocols.Hop) (protocols.Relay, error) {
	r := &relay{
		hop: hop, timeout: cmp.Or(s.ConsumerTimeout, defaultTimeout), slack: defaultTick,
		heartbeat: s.Heartbeat, numbers: &s.numbers, run: hop.Digest([]byte("run")),
	}
	if local, ok := hop.Upstream().Local.(interface {
		ConsumerTimeout() (timeout, slack time.Duration)
	}); ok {
		r.timeout, r.slack = local.ConsumerTimeout()
	} else if s.ConsumerTimeout == 0 {
		r.slack = wire.Forever
	}
	return r, nil
}
