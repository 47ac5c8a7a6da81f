package amqprelay

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

type idleHop struct{ protocols.Hop }

func (idleHop) Needs() wire.Feature { return 0 }
func (idleHop) Now() time.Duration  { return 0 }

type idleConn struct{ protocols.Conn }

func (idleConn) Observe(*wire.Event) {}

// BenchmarkPublish times a message of 200 bytes and its disposition, with no fault.
func BenchmarkPublish(b *testing.B) {
	const pipelined = 64
	zero, yes := amqp.Uint(0), amqp.Bool(true)
	frame := func(kind amqp.Kind, x amqp.Fields, payload ...byte) []byte {
		return amqp.Frame{Body: amqp.Compose(kind, x), Payload: payload}.Append(nil)
	}
	for _, properties := range []amqp.Value{{}, amqp.List(amqp.String("message-1"))} {
		b.Run(fmt.Sprint("id=", !properties.IsNull()), func(b *testing.B) {
			c := newConn(b.Context(), &Relay{Hop: idleHop{}, Dialect: Plain{}}, idleConn{}, io.Discard, io.Discard)
			feed := func(from peerID, input []byte) { _ = c.update(from, func() { c.consume(from, input) }) }
			for from, remote := range []amqp.Value{{}, amqp.Ushort(0)} {
				feed(peerID(from), slices.Concat([]byte(amqp.ProtocolAMQP), frame(amqp.Open, amqp.Fields{}), frame(amqp.Begin, amqp.Fields{remote}),
					frame(amqp.Attach, amqp.Fields{
						amqp.String("out"), zero, amqp.Bool(peerID(from) == broker),
						amqp.AttachTarget: amqp.Compose(amqp.Target, amqp.Fields{amqp.String("orders")}),
					})))
			}
			var transfers, dispositions []byte
			message := amqp.Message{Properties: properties, Rest: amqp.DataBody(make([]byte, 200))}.Append(nil)
			for id := range uint32(pipelined) {
				transfers = append(transfers, frame(amqp.Transfer, amqp.Fields{zero, amqp.Uint(id), amqp.Binary([]byte("tag")), zero}, message...)...)
				dispositions = append(dispositions, frame(amqp.Disposition, amqp.Fields{yes, amqp.Uint(id), {}, yes, amqp.Compose(amqp.Accepted, amqp.Fields{})})...)
			}
			b.ReportAllocs()
			for range b.N/pipelined + 1 {
				feed(client, transfers)
				feed(broker, dispositions)
			}
		})
	}
}
