// Package amqp091 relays AMQP 0-9-1, with RabbitMQ's extensions.
//
// Each direction of a connection is decoded one command at a time. A command is a method, with
// its message if it has one. basic.publish becomes a Publish whose reply is the confirm,
// basic.consume a Subscribe, basic.get a Poll, and each message for the client a Deliver. An
// ack, a nack or a reject becomes one Settle for each message that it covers. Logins,
// transactions, heartbeats and closes have their own operations, and the remaining methods are
// Other.
//
// For each channel the relay tracks the unanswered calls, the consumers, the unacknowledged
// deliveries, the unconfirmed publishes and the transaction.
//
// A delayed command waits in its channel's buffer while other channels go on. An injected
// error usually closes the channel or the connection toward both peers, as a broker's error
// would. When a fault drops or duplicates a message, the relay renumbers the later tags, so
// that neither peer sees a gap.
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
	canAlways   = wire.CanDrop | wire.CanDelay | wire.CanDisconnect
	canReply    = canAlways | wire.CanDetach | wire.CanRefuse
	canRequest  = canReply | wire.CanBlock | wire.CanFake
	canDelivery = canAlways | wire.CanDetach | wire.CanBlock
)

// Protocol is AMQP 0-9-1.
var Protocol = protocols.Protocol{
	Name:    "amqp091",
	Summary: "RabbitMQ, and other brokers that speak AMQP 0-9-1.",
	Support: wire.Support{
		Features: wire.Operations | wire.Locks | wire.Redeliveries | wire.Digests | wire.Transactions,
		Requests: map[wire.Op]wire.Ability{
			wire.Other:     canRequest,
			wire.Auth:      canAlways | wire.CanRefuse,
			wire.Subscribe: canRequest,
			wire.Publish:   canRequest | wire.CanShift,
			wire.Poll:      canRequest,
			wire.Settle:    canRequest,
			wire.Transact:  canRequest,
			wire.Heartbeat: canAlways,
			wire.Close:     canRequest,
		},
		Replies: map[wire.Op]wire.Ability{
			wire.Other:     canReply,
			wire.Auth:      canAlways | wire.CanRefuse,
			wire.Subscribe: canReply,
			wire.Publish:   canReply,
			wire.Poll:      canReply,
			wire.Deliver:   canDelivery | wire.CanDuplicate | wire.CanShift,
			wire.Transact:  canReply,
			wire.Heartbeat: canAlways,
			wire.Close:     canReply,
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

	numbers messageNumbers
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
