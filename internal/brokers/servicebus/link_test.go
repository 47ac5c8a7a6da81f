package servicebus

import (
	"bytes"
	"io"
	"net"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

func TestDrainDeliversWhatThereIsAndUsesUpTheRest(t *testing.T) {
	b := start(t, Defaults(), orders(2))
	r := must(b.session(nil).NewReceiver(b.ctx, "orders", &amqp.ReceiverOptions{Credit: -1}))
	b.ok(r.IssueCredit(5))
	must(r.Receive(b.ctx, nil))
	b.ok(r.DrainCredit(b.ctx, nil))
	if r.Prefetched() == nil {
		t.Error("the second message did not come before the drain's answer")
	}
	b.publish("orders", "late")
	b.next(b.receiver("orders"), "late", 1)
}

// The frames outnumber go-amqp's session window, the bytes the broker's output
// limit, and the messages one grant of credit.
func TestManyMessagesInSmallFrames(t *testing.T) {
	const count = 1200
	b := start(t, Defaults())
	s, body := b.session(&amqp.ConnOptions{MaxFrameSize: 600}), bytes.Repeat([]byte("x"), 3000)
	sender := must(s.NewSender(b.ctx, "q", &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeSettled.Ptr()}))
	for range count {
		b.ok(sender.Send(b.ctx, amqp.NewMessage(body), nil))
	}
	r := must(s.NewReceiver(b.ctx, "q", &amqp.ReceiverOptions{Credit: count}))
	for i := range int64(count) {
		if m := must(r.Receive(b.ctx, nil)); m.Annotations[sequenceNumber] != i+1 || !bytes.Equal(m.GetData(), body) {
			t.Fatalf("message %d has number %v and %d bytes", i+1, m.Annotations[sequenceNumber], len(m.GetData()))
		}
	}
}

func TestRefusedLinks(t *testing.T) {
	b := start(t, Defaults(), brokers.Setup{Entity: "topic/Subscriptions/a"}, brokers.Setup{Entity: "hub", Partitions: 1})
	s := b.session(nil)
	for address, condition := range map[string]string{
		"":                                       server.InvalidField,
		"topic":                                  server.NotAllowed,
		"hub":                                    server.NotAllowed,
		"hub/ConsumerGroups/g/Partitions/1":      outOfRange,
		"amqps://h/q/$Transfer/$DeadLetterQueue": server.NotImplemented,
	} {
		_, err := s.NewReceiver(b.ctx, address, nil)
		b.refused(err, condition)
	}
	_, err := s.NewSender(b.ctx, "topic/Subscriptions/a", nil)
	b.refused(err, server.NotAllowed)
	_, err = s.NewReceiver(b.ctx, "q", &amqp.ReceiverOptions{
		Filters:    []amqp.LinkFilter{amqp.NewLinkFilter(sessionFilter, 0x137000000C, nil)},
		Properties: map[string]any{"com.microsoft:timeout": uint32(1)},
	})
	b.refused(err, timedOut)
}

func TestUnknownOperationIsNotImplemented(t *testing.T) {
	got := start(t, Defaults()).request("q/$management", map[string]any{"operation": "com.microsoft:add-rule"}).ApplicationProperties
	if got["statusCode"] != int32(501) || got["errorCondition"] != server.NotImplemented {
		t.Errorf("got %v", got)
	}
}

func TestFullBrokerRefusesAPublish(t *testing.T) {
	b := start(t, Defaults())
	b.ns.mu.Lock()
	b.ns.stored = maxStored
	b.ns.mu.Unlock()
	b.refused(must(b.session(nil).NewSender(b.ctx, "q", nil)).Send(b.ctx, amqp.NewMessage(nil), nil), server.LimitExceeded)
}

func frames(bodies ...amqp10.Value) (stream []byte) {
	for _, body := range bodies {
		stream = amqp10.Frame{Body: body}.Append(stream)
	}
	return stream
}

// FuzzConnection requires that whatever a peer sends, the broker answers with whole frames and hangs up.
func FuzzConnection(f *testing.F) {
	opening := frames(amqp10.Compose(amqp10.Open, amqp10.Fields{}), amqp10.Compose(amqp10.Begin, amqp10.Fields{amqp10.BeginIncomingWindow: amqp10.Uint(9)}))
	node := amqp10.Compose(amqp10.Source, amqp10.Fields{amqp10.String("orders")})
	attach := func(role bool) amqp10.Value {
		return amqp10.Compose(amqp10.Attach, amqp10.Fields{amqp10.AttachRole: amqp10.Bool(role), amqp10.AttachSource: node, amqp10.AttachTarget: node})
	}
	f.Add(frames(attach(amqp10.RoleReceiver),
		amqp10.Compose(amqp10.Flow, amqp10.Fields{amqp10.FlowIncomingWindow: amqp10.Uint(9), amqp10.FlowHandle: amqp10.Uint(0), amqp10.FlowLinkCredit: amqp10.Uint(2)}),
		amqp10.Compose(amqp10.Disposition, amqp10.Fields{amqp10.Bool(true), amqp10.Uint(0), amqp10.Uint(1<<32 - 1)})))
	f.Add(amqp10.Frame{Body: amqp10.Compose(amqp10.Transfer, amqp10.Fields{}), Payload: amqp10.DataBody(nil)}.Append(frames(attach(amqp10.RoleSender))))
	f.Add([]byte("\xff\xff\xff\xff\x02\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		b := must(Defaults().Start(t.Context(), nil, 0))
		defer b.Close()
		_ = b.Fill(t.Context(), orders(3))
		conn := must(net.Dial("tcp", b.Upstream().Addr)).(*net.TCPConn)
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, _ = conn.Write(bytes.Join([][]byte{[]byte(amqp10.ProtocolAMQP), opening, stream}, nil))
		_ = conn.CloseWrite()
		answer, err := io.ReadAll(conn)
		if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint
			t.Fatal("the broker did not hang up")
		} else if err != nil {
			return // reset, with some of the stream unread
		}
		for r := bytes.NewReader(answer[amqp10.HeaderSize:]); r.Len() > 0; {
			if frame, err := amqp10.ReadFrame(r, 1<<20); err != nil || frame.Body.Check() != nil {
				t.Fatalf("a bad frame in % x", answer)
			}
		}
	})
}

func TestSendersAreToldTheServicesSizes(t *testing.T) {
	for _, c := range []struct {
		setting        int
		entity         string
		message, batch uint64
	}{{0, "q", 256 << 10, 256 << 10}, {0, "hub", 1 << 20, 1 << 20}, {2 << 20, "q", 2 << 20, 1 << 20}} {
		t.Run(c.entity, func(t *testing.T) {
			options := Defaults()
			options.MaxMessageSize = c.setting
			b := start(t, options, brokers.Setup{Entity: "hub", Partitions: 1})
			s := must(b.session(nil).NewSender(b.ctx, c.entity, nil))
			if batch := s.Properties()["com.microsoft:max-message-batch-size"]; s.MaxMessageSize() != c.message || batch != c.batch {
				t.Errorf("a message may have %d bytes, and a batch %v", s.MaxMessageSize(), batch)
			}
		})
	}
}

func TestABrokenConnectionDropsItsLocks(t *testing.T) {
	b := start(t, Defaults(), orders(2))
	take := func() (*amqp.Conn, net.Conn) {
		socket := must(net.Dial("tcp", b.addr))
		conn := must(amqp.NewConn(b.ctx, socket, nil))
		r := must(must(conn.NewSession(b.ctx, nil)).NewReceiver(b.ctx, "orders", &amqp.ReceiverOptions{Credit: -1}))
		b.ok(r.IssueCredit(1))
		must(r.Receive(b.ctx, nil))
		return conn, socket
	}
	tidy, _ := take()
	_, broken := take()
	b.ok(tidy.Close())
	b.ok(broken.Close())
	b.next(b.receiver("orders"), "m2", 1) // while m1 is still locked
}
