package servicebus

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/amqprelay"
	"github.com/skewproxy/skewproxy/wire"
)

func TestAddresses(t *testing.T) {
	for address, want := range map[string]amqprelay.Node{
		"orders":                             {Entity: "orders"},
		"amqps://host:5671/shop/orders/":     {Entity: "shop/orders"},
		"$cbs":                               {Calls: true},
		"sb://host/orders/$management":       {Entity: "orders", Calls: true},
		"t/subscriptions/s/$deadletterqueue": {Entity: "t/Subscriptions/s/$DeadLetterQueue"},
		"hub/Partitions/3":                   {Entity: "hub", Partition: "3", Log: true},
		"hub/ConsumerGroups/g/Partitions/3":  {Entity: "hub", Group: "g", Partition: "3", Log: true},
	} {
		want.Defers = true
		if got := new(dialect).Resolve(address); got != want {
			t.Errorf("%s: got %+v, want %+v", address, got, want)
		}
	}
}

// stillHop is a Hop, and its Clock, at which no time passes.
type stillHop struct{ protocols.Hop }

func (stillHop) Needs() wire.Feature                           { return wire.Digests }
func (stillHop) Digest(parts ...[]byte) string                 { return fmt.Sprint(len(parts)) }
func (stillHop) Now() time.Duration                            { return 0 }
func (h stillHop) Clock() protocols.Clock                      { return h }
func (stillHop) Learn(time.Time, time.Duration, time.Duration) {}
func (stillHop) Until(time.Time) (_, _ time.Duration)          { return time.Minute, 0 }

// FuzzDialect reads anything as a call, its reply, a delivery and an attach. A
// shift by nothing must change nothing, and a made-up reply must be well formed.
func FuzzDialect(f *testing.F) {
	now, token := amqp.Timestamp(time.UnixMilli(1.7e12)), amqp.UUID([16]byte{1})
	locked := amqp.Message{Annotations: amqp.Map(amqp.Symbol("x-opt-locked-until"), now)}.Append(nil)
	for operation := range operations {
		f.Add(amqp.Message{
			ApplicationProperties: amqp.Map(amqp.String("operation"), amqp.String(operation)),
			Rest: amqp.ValueBody(amqp.Map(
				amqp.String("lock-tokens"), amqp.Array(token), amqp.String("expirations"), amqp.Array(now, now),
				amqp.String("messages"), amqp.List(amqp.Map(amqp.String("message"), amqp.Binary(locked), amqp.String("lock-token"), token)))),
		}.Append(nil))
	}
	filter := amqp.Map(amqp.Symbol(selectorFilter), amqp.String("amqp.annotation.x-opt-enqueued-time > '1700000000000'"))
	f.Add(amqp.Compose(amqp.Attach, amqp.Fields{amqp.AttachSource: amqp.Compose(amqp.Source, amqp.Fields{amqp.SourceFilter: filter})}).Append(nil))

	f.Fuzz(func(t *testing.T, input []byte) {
		d, b := newDialect(stillHop{}, time.Minute, true), bytes.Clone(input)
		var node amqprelay.Node
		var e wire.Event
		m, _ := amqp.ParseMessage(b)
		d.Delivered(&node, &wire.Item{}, b[:min(len(b), 16)], &m)
		k := d.Call(&node, &e, &m)
		k.Replied(&e, &m)
		for _, inner := range k.Deliveries(&m) {
			amqprelay.ShiftMessage(inner, 0)
		}
		if k.Shift(&m, 0); !bytes.Equal(b, input) {
			t.Error("the message was changed")
		}
		if err := k.Answer(nil).Value().Check(); err != nil {
			t.Error(err)
		}
		attach, _, _ := amqp.Split(b)
		d.Subscribe(&node, &e, attach)
		if err := d.ShiftAttach(attach, time.Hour).Check(); err != nil && attach.Check() == nil {
			t.Error(err)
		}
	})
}
