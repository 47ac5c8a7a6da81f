package servicebus_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/protocols/servicebus"
	"github.com/skewproxy/skewproxy/wire"
)

// The body takes many frames, and the next message shows that the link is still in step.
func TestEditsOfADelivery(t *testing.T) {
	body := strings.Repeat("x", 5000)
	setup := brokers.Setup{Messages: 2, Compose: func(int) brokers.Message {
		return brokers.Message{ID: "id", Key: "k", Body: []byte(body), Headers: map[string]string{"tenant": "a"}}
	}}
	describe := func(m *amqp.Message) string {
		key, hasKey := m.Annotations["x-opt-partition-key"]
		text := fmt.Sprintf("key=%v,%t number=%#v id=%v %v", key, hasKey, m.Annotations["x-opt-sequence-number"], m.Properties.MessageID, m.ApplicationProperties)
		if m.Header == nil {
			return text + " no header"
		}
		return fmt.Sprint(text, " count=", m.Header.DeliveryCount)
	}
	for want, edit := range map[string]wire.Edit{
		"key=<nil>,true":    {Field: "annotations.x-opt-partition-key", Value: "null"},
		"key=<nil>,false":   {Field: "annotations.x-opt-partition-key", Remove: true},
		"number=-7":         {Field: "annotations.x-opt-sequence-number", Value: "-7"},
		"id=<nil>":          {Field: "properties.message-id", Value: "null"},
		"count=9":           {Field: "header.delivery-count", Value: "9"},
		"no header":         {Field: "header", Remove: true},
		"map[tenant:<nil>]": {Field: "application-properties.tenant", Value: "null"},
	} {
		t.Run(want, func(t *testing.T) {
			check(t, servicebus.Protocol.CheckEdit(nil, edit))
			b := start(t, setup, once(wire.Deliver, wire.Reply, wire.Action{Verb: wire.Change, Edit: edit}))
			conn := must(amqp.Dial(b.ctx, "amqp://"+b.Addr, &amqp.ConnOptions{MaxFrameSize: 600}))
			defer conn.Close()
			r := must(must(conn.NewSession(b.ctx, nil)).NewReceiver(b.ctx, "orders", nil))
			m := must(r.Receive(b.ctx, nil))
			if got := describe(m); !strings.Contains(got, want) || string(m.GetData()) != body {
				t.Errorf("got %s, with %d bytes", got, len(m.GetData()))
			}
			check(t, r.AcceptMessage(b.ctx, m))
			equal(t, "the next message", describe(must(r.Receive(b.ctx, nil))), "key=k,true number=2 id=id map[tenant:a] count=0")
		})
	}
}

func TestEditsThatAreRefused(t *testing.T) {
	for says, edit := range map[string]wire.Edit{
		`did you mean "annotations.x-opt-partition-key"?`: {Field: "annotations.x-opt-partitionkey", Value: "null"},
		`did you mean "annotations.x-opt-locked-until"?`:  {Field: "x-opt-locked-until", Value: "null"},
		`did you mean "properties.message-id"?`:           {Field: "properties.messageId", Value: "null"},
		`did you mean "application-properties.tenant"?`:   {Field: "application_properties.tenant", Value: "null"},
		"use one of header.delivery-count":                {Field: "zzzzzzzz", Value: "null"},
		"whole section":                                   {Field: "header", Value: "null"},
		`type ubyte, which can't hold "256"`:              {Field: "header.priority", Value: "256"},
		"is a time such as":                               {Field: "annotations.x-opt-locked-until", Value: "5"},
	} {
		if err := servicebus.Protocol.CheckEdit(nil, edit); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %s", edit.Field, err, says)
		}
	}
	if servicebus.Protocol.CheckEdit([]string{"renew-lock"}, wire.Edit{Field: "header", Remove: true}) == nil {
		t.Error("an edit of a management reply was accepted")
	}
}
