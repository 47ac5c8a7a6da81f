package amqp091

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/brokers/installed"
	"github.com/skewproxy/skewproxy/internal/brokers/rabbitmq"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

// bareClient speaks AMQP frame by frame, so that it sees all that a broker does.
type bareClient struct {
	net.Conn
	t        *testing.T
	in       *bufio.Reader
	broker   brokers.Broker
	patience time.Duration
	// only, if set, is the one channel whose frames are heard.
	only uint16
	// provoked says that the trouble must be provoked, because no fault will inject it.
	provoked bool
}

func (c *bareClient) send(frames ...[]byte) { _, _ = c.Write(slices.Concat(frames...)) }

// next returns the next frame, or says what became of the socket.
func (c *bareClient) next() (frame.Frame, string) {
	_ = c.SetReadDeadline(time.Now().Add(c.patience))
	prefix, err := c.in.Peek(frame.PrefixSize)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, "silence"
	} else if err != nil {
		return nil, "hangs up"
	}
	f := make(frame.Frame, frame.PrefixSize+binary.BigEndian.Uint32(prefix[3:])+1)
	_, _ = io.ReadFull(c.in, f)
	if c.only != 0 && f.Channel() != c.only && f.Channel() != 0 {
		return c.next()
	}
	return f, ""
}

func (c *bareClient) call(request []byte) {
	c.t.Helper()
	c.send(request)
	if f, end := c.next(); f == nil {
		c.t.Fatalf("%q was met with: %s", request, end)
	}
}

// hears describes the next frames byte for byte, but for the wording of a close. It
// answers a close, and adds what the socket does next.
func (c *bareClient) hears(frames int) string {
	var heard []string
	for range frames {
		f, end := c.next()
		if f == nil {
			return fmt.Sprint(heard, end)
		}
		args, _ := frame.ReadMethod(f.Payload())
		if args.Method != frame.ChannelClose && args.Method != frame.ConnectionClose {
			heard = append(heard, fmt.Sprintf("%q", []byte(f)))
			continue
		}
		name, _, _ := strings.Cut(string(args.Names[0]), " - ")
		c.send(frame.Build(f.Channel(), args.Method+1))
		if args.Method == frame.ChannelClose {
			c.send(frame.Build(f.Channel(), frame.ChannelOpen, ""))
		} else {
			c.patience = 25 * time.Second // after 30s, RabbitMQ hangs up in any case
		}
		heard = append(heard, fmt.Sprint(args.Name, " ", args.Number, " ", name, " blames ", args.Cause, ", then ", c.hears(1)))
	}
	return fmt.Sprint(heard)
}

// pick returns what provokes the real broker, or else what is harmless.
func (c *bareClient) pick(provoking, harmless string) string {
	if c.provoked {
		return provoking
	}
	return harmless
}

func (c *bareClient) login() {
	c.call([]byte(frame.Greeting))
	capabilities := table("consumer_cancel_notify", "t\x01")
	properties := table("capabilities", "F\x00\x00\x00"+string(byte(len(capabilities)))+string(capabilities))
	c.call(frame.Build(0, frame.ConnectionStartOk, properties, "PLAIN", []byte("\x00guest\x00guest"), "en_US"))
	c.send(frame.Build(0, frame.ConnectionTuneOk, uint16(100), uint32(1<<17), uint16(0)))
}

func openHost(name string) []byte { return frame.Build(0, frame.ConnectionOpen, name, "", uint8(0)) }

// open opens channel 1 and declares the queue q, which really refuses every message if it must be full.
func (c *bareClient) open(full bool) {
	c.login()
	c.call(openHost(cmp.Or(strings.TrimPrefix(c.broker.Upstream().URL.Path, "/"), "/")))
	c.call(frame.Build(1, frame.ChannelOpen, ""))
	arguments := []byte{}
	if full && c.provoked {
		arguments = table("x-max-length", "I\x00\x00\x00\x00", "x-overflow", "S\x00\x00\x00\x0ereject-publish")
	}
	const durable = uint8(2)
	c.call(frame.Build(1, frame.QueueDeclare, uint16(0), "q", durable, arguments))
}

// consumeOne leaves the client with one delivery, which a fault takes from it.
func (c *bareClient) consumeOne() {
	c.open(false)
	c.call(consume(1, "c"))
	c.send(publish(1, "m1"))
	if c.provoked {
		c.hears(3)
	}
}

var confirmSelect = frame.Build(1, frame.ConfirmSelect, uint8(0))

func refuse(code string) wire.Action { return wire.Action{Verb: wire.Refuse, Code: code} }

// troubles are the errors and closes that a real broker can be brought to give.
// Each has the fault that imitates it, on the operation with that native name.
var troubles = map[string]struct {
	native string
	fault  wire.Action
	want   string
	play   func(c *bareClient) string
}{
	"missing queue on consume": {"basic.consume", refuse("NOT_FOUND"), "404 NOT_FOUND blames basic.consume", func(c *bareClient) string {
		c.open(false)
		c.send(frame.Build(1, frame.BasicConsume, uint16(0), c.pick("missing", "q"), "c", uint8(0), []byte{}))
		return c.hears(1)
	}},
	"missing queue on bind": {"queue.bind", refuse(""), "404 NOT_FOUND blames queue.bind", func(c *bareClient) string {
		c.open(false)
		c.send(frame.Build(1, frame.QueueBind, uint16(0), c.pick("missing", "q"), "amq.topic", "", uint8(0), []byte{}))
		return c.hears(1)
	}},
	"channel closed before a confirm": {"basic.publish", verb(wire.Detach), "406 PRECONDITION_FAILED blames basic.publish", func(c *bareClient) string {
		c.open(false)
		c.call(confirmSelect)
		const expiration = 1 << 8
		c.send(publishMethod(1, 0), header(1, 0, expiration, c.pick("never", "1000")))
		return c.hears(1)
	}},
	"full queue": {"basic.publish", refuse(nack), `\x00<\x00x`, func(c *bareClient) string {
		c.open(true)
		c.call(confirmSelect)
		c.send(publish(1, "m1"))
		return c.hears(1)
	}},
	"full queue in a transaction": {"basic.publish", refuse(nack), "406 PRECONDITION_FAILED blames tx.commit", func(c *bareClient) string {
		c.open(true)
		c.call(frame.Build(1, frame.TxSelect))
		c.send(publish(1, "m1"), frame.Build(1, frame.TxCommit))
		return c.hears(1)
	}},
	"unroutable publish": {"basic.publish", refuse("NO_ROUTE"), "NO_ROUTE", func(c *bareClient) string {
		c.open(false)
		c.call(confirmSelect)
		if c.provoked {
			c.call(frame.Build(1, frame.QueueDelete, uint16(0), "q", uint8(0)))
		}
		c.send(mandatory("m1"))
		return c.hears(4)
	}},
	"consumer timeout": {"basic.deliver", verb(wire.Detach), "406 PRECONDITION_FAILED blames 0.0", func(c *bareClient) string {
		c.consumeOne()
		return c.hears(1)
	}},
	"unknown delivery tag": {"basic.deliver", verb(wire.Drop), "406 PRECONDITION_FAILED blames basic.ack", func(c *bareClient) string {
		c.consumeOne()
		if !c.provoked {
			c.hears(3) // it comes again, and from now on the proxy judges the tags
		}
		c.send(ack(9))
		return c.hears(1)
	}},
	"queue deleted": {"basic.deliver", wire.Action{Verb: wire.Detach, Scope: wire.ScopeConsumer}, `\x00<\x00\x1e\x01c\x01`, func(c *bareClient) string {
		c.consumeOne()
		if c.provoked {
			c.call(frame.Build(2, frame.ChannelOpen, ""))
			c.send(frame.Build(2, frame.QueueDelete, uint16(0), "q", uint8(0)))
			c.only = 1
		}
		return c.hears(1)
	}},
	"forced close": {"basic.deliver", wire.Action{Verb: wire.Detach, Code: "320"}, "320 CONNECTION_FORCED blames 0.0, then []hangs up", func(c *bareClient) string {
		c.open(false)
		c.call(consume(1, "c"))
		if c.provoked {
			go c.broker.Close() // which deletes the virtual host
		} else {
			c.send(publish(1, "m1"))
		}
		heard := c.hears(1)
		if strings.Contains(heard, `\x00<\x00\x1e`) { // the queue may go first, and cancel its consumer
			heard = c.hears(1)
		}
		return heard
	}},
	"virtual host refused": {"connection.open", refuse("NOT_ALLOWED"), "530 NOT_ALLOWED blames connection.open, then []hangs up", func(c *bareClient) string {
		c.login()
		c.send(openHost(c.pick("missing", "/")))
		return c.hears(1)
	}},
}

func TestForgedErrorsAreThoseOfTheRealBroker(t *testing.T) {
	installed.OnPath(t, "rabbitmq")
	var pool brokers.Pool
	t.Cleanup(func() { _ = pool.Close() })
	pool.NextRun() // the default virtual host can't be deleted
	// The order is fixed: as the first thing after its start, RabbitMQ 4.2 sends no basic.cancel for a deleted queue.
	for _, name := range slices.Sorted(maps.Keys(troubles)) {
		trouble := troubles[name]
		t.Run(name, func(t *testing.T) {
			play := func(provoked bool) string {
				options := rabbitmq.Options{ConsumerTimeout: time.Hour}
				if name == "consumer timeout" && provoked {
					options.ConsumerTimeout = time.Second
				}
				broker, err := options.Start(t.Context(), &pool, pool.NextRun())
				if err != nil {
					t.Fatal(err)
				}
				addr := broker.Upstream().Addr
				if !provoked {
					addr = relaytest.Start(t, Protocol, broker.Upstream(), once(trouble.native, trouble.fault)).Addr
				}
				conn, err := net.Dial("tcp", addr)
				if err != nil {
					t.Fatal(err)
				}
				defer conn.Close()
				return trouble.play(&bareClient{conn, t, bufio.NewReader(conn), broker, 3 * time.Minute, 0, provoked})
			}
			if provoked, forged := play(true), play(false); provoked != forged || !strings.Contains(provoked, trouble.want) {
				t.Errorf("RabbitMQ gave\n%s\nthe proxy gave\n%s\nand both should hold %s", provoked, forged, trouble.want)
			}
		})
	}
}

// once acts on the first operation with a native name.
func once(native string, a wire.Action) func(*wire.Event) {
	var first sync.Once
	return func(e *wire.Event) {
		if e.Native == native {
			first.Do(func() { e.Action = a })
		}
	}
}
