package servicebus_test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/wire"
)

// rawClient writes frames itself, for what SDKs that don't run in this test send and read.
type rawClient struct {
	t    *testing.T
	conn net.Conn
}

// specifiedLengths is how many fields the specification gives each performative.
var specifiedLengths = map[amqp.Kind]int{
	amqp.Open: 10, amqp.Begin: 8, amqp.Attach: 14, amqp.Flow: 11, amqp.Transfer: 11, amqp.Disposition: 6, amqp.Detach: 3,
}

func length(list amqp.Value) int { return len(slices.Collect(list.Elements())) }

func (b *bench) raw() *rawClient {
	c := &rawClient{b.t, must(net.Dial("tcp", b.Addr))}
	b.t.Cleanup(func() { _ = c.conn.Close() })
	check(b.t, c.conn.SetDeadline(time.Now().Add(30*time.Second)))
	must(io.WriteString(c.conn, amqp.ProtocolAMQP))
	must(io.ReadFull(c.conn, make([]byte, amqp.HeaderSize)))
	c.send(amqp.Open, amqp.Fields{amqp.OpenContainerID: amqp.String("test")}, nil)
	c.send(amqp.Begin, amqp.Fields{amqp.BeginIncomingWindow: amqp.Uint(100), amqp.BeginOutgoingWindow: amqp.Uint(100)}, nil)
	c.await(amqp.Begin)
	return c
}

func (c *rawClient) send(kind amqp.Kind, fields amqp.Fields, payload []byte) {
	must(c.conn.Write(amqp.Frame{Body: amqp.Compose(kind, fields), Payload: payload}.Append(nil)))
}

// await returns the next frame of a kind. Every frame up to it must be readable by
// position, as Python's SDKs read them.
func (c *rawClient) await(kind amqp.Kind) amqp.Frame {
	c.t.Helper()
	for {
		f := must(amqp.ReadFrame(c.conn, 1<<20))
		equal(c.t, "the fields of "+f.Body.Kind().String(), length(f.Body), specifiedLengths[f.Body.Kind()])
		if f.Body.Kind() == amqp.Attach && f.Body.Field(amqp.AttachProperties).IsNull() {
			c.t.Error("an attach has no properties")
		}
		if f.Body.Kind() == kind {
			return f
		}
	}
}

// attach attaches a link with both termini at an address. A receiver gets one credit.
func (c *rawClient) attach(handle uint32, role bool, address string) {
	c.send(amqp.Attach, amqp.Fields{
		amqp.AttachName: amqp.String(fmt.Sprint(handle)), amqp.AttachHandle: amqp.Uint(handle), amqp.AttachRole: amqp.Bool(role),
		amqp.AttachSource: amqp.Compose(amqp.Source, amqp.Fields{amqp.String(address)}),
		amqp.AttachTarget: amqp.Compose(amqp.Target, amqp.Fields{amqp.String(address)}),
	}, nil)
	c.await(amqp.Attach)
	if role == amqp.RoleReceiver {
		c.send(amqp.Flow, amqp.Fields{amqp.FlowIncomingWindow: amqp.Uint(100), amqp.FlowHandle: amqp.Uint(handle), amqp.FlowLinkCredit: amqp.Uint(1)}, nil)
	}
}

// The states are those of the .NET SDK, which throws on a rejection that has an
// error. The Java and Python SDKs throw unless the outcome is the one they asked for.
func TestASettlementIsConfirmedWithItsOwnOutcome(t *testing.T) {
	deadLetter := amqp.Compose(amqp.Error, amqp.Fields{
		amqp.ErrorCondition: amqp.Symbol("com.microsoft:dead-letter"),
		amqp.ErrorInfo:      amqp.Map(amqp.Symbol("DeadLetterReason"), amqp.String("poison")),
	})
	for name, state := range map[string]amqp.Value{
		"complete":    amqp.Compose(amqp.Accepted, amqp.Fields{}),
		"abandon":     amqp.Compose(amqp.Modified, amqp.Fields{}),
		"defer":       amqp.Compose(amqp.Modified, amqp.Fields{amqp.ModifiedUndeliverableHere: amqp.Bool(true)}),
		"release":     amqp.Compose(amqp.Released, amqp.Fields{}),
		"dead-letter": amqp.Compose(amqp.Rejected, amqp.Fields{amqp.RejectedError: deadLetter}),
	} {
		for _, verb := range []wire.Verb{wire.Pass, wire.Fake} {
			t.Run(name+" "+verb.String(), func(t *testing.T) {
				b := start(t, brokers.Setup{Messages: 1}, once(wire.Settle, wire.Request, wire.Action{Verb: verb}))
				c := b.raw()
				c.attach(0, amqp.RoleReceiver, "orders")
				id := c.await(amqp.Transfer).Body.Field(amqp.TransferDeliveryID)
				c.send(amqp.Disposition, amqp.Fields{amqp.DispositionRole: amqp.Bool(amqp.RoleReceiver), amqp.DispositionFirst: id, amqp.DispositionState: state}, nil)
				answer := c.await(amqp.Disposition).Body.Field(amqp.DispositionState)
				equal(t, "outcome", answer.Kind(), state.Kind())
				equal(t, "no error", answer.Field(amqp.RejectedError).IsNull(), true)
				reply := b.first(wire.Settle, wire.Reply)
				equal(t, "event", reply.Outcome.String()+reply.Code, name)
			})
		}
	}
}

func TestARefusedAttachHasAWholeError(t *testing.T) {
	for address, verb := range map[string]wire.Verb{"orders": wire.Refuse, "orders/$Transfer": wire.Pass} {
		t.Run(address, func(t *testing.T) {
			c := start(t, brokers.Setup{}, once(wire.Subscribe, wire.Request, wire.Action{Verb: verb})).raw()
			c.attach(0, amqp.RoleReceiver, address)
			equal(t, "the error's fields", length(c.await(amqp.Detach).Body.Field(amqp.DetachError)), 3)
		})
	}
}

// The pairs are those that the .NET SDK expects.
func TestAnInjectedErrorHasTheServicesStatus(t *testing.T) {
	for code, want := range map[string]string{
		"message-size-exceeded":    "403 amqp:link:message-size-exceeded",
		"stolen":                   "410 amqp:link:stolen",
		"session-cannot-be-locked": "410 com.microsoft:session-cannot-be-locked",
		"entity-disabled":          "400 com.microsoft:entity-disabled",
		"store-lock-lost":          "410 com.microsoft:store-lock-lost",
		"410":                      "410 com.microsoft:message-lock-lost",
		"413":                      "413 amqp:link:message-size-exceeded",
	} {
		t.Run(code, func(t *testing.T) {
			c := start(t, brokers.Setup{}, once(wire.Renew, wire.Request, wire.Action{Verb: wire.Refuse, Code: code})).raw()
			c.attach(0, amqp.RoleReceiver, "orders/$management")
			c.attach(1, amqp.RoleSender, "orders/$management")
			c.send(amqp.Transfer, amqp.Fields{amqp.TransferHandle: amqp.Uint(1), amqp.TransferDeliveryID: amqp.Uint(0)}, amqp.Message{
				ApplicationProperties: amqp.Map(amqp.String("operation"), amqp.String("com.microsoft:renew-lock")),
				Rest:                  amqp.ValueBody(amqp.Map(amqp.String("lock-tokens"), amqp.Array(amqp.UUID([16]byte{1})))),
			}.Append(nil))
			status := must(amqp.ParseMessage(c.await(amqp.Transfer).Payload)).ApplicationProperties
			equal(t, "status", fmt.Sprint(status.Get("statusCode").Int(), " ", status.Get("errorCondition").Text()), want)
		})
	}
}

func TestAMutedConnectionIsNotRead(t *testing.T) {
	const mute = 300 * time.Millisecond
	b := start(t, brokers.Setup{}, once(wire.Publish, wire.Request, wire.Action{Verb: wire.Throttle, Time: mute, Mute: true}))
	check(t, b.sender().SendMessage(b.ctx, &azservicebus.Message{Body: []byte("a")}, nil))
	if tries := b.all(wire.Publish, wire.Request); tries[1].At-tries[0].At < mute {
		t.Errorf("the retry was read after %v", tries[1].At-tries[0].At)
	}
	equal(t, "stored", b.stored(), "a")
}
