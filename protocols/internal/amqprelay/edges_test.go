package amqprelay_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/protocols/internal/amqprelay"
	"github.com/skewproxy/skewproxy/wire"
)

var (
	zero, one, many = amqp.Uint(0), amqp.Uint(1), amqp.Uint(1 << 20)
	yes             = amqp.Bool(true)
	heartbeat       = amqp.Frame{}.Append(nil)
)

func frame(kind amqp.Kind, fields ...amqp.Value) []byte {
	return amqp.Frame{Body: amqp.Describe(kind, amqp.List(fields...))}.Append(nil)
}

func attach(name string, handle uint32, role bool) []byte {
	address, none := amqp.Fields{amqp.String("orders")}, amqp.Value{}
	return frame(amqp.Attach, amqp.String(name), amqp.Uint(handle), amqp.Bool(role), none, none,
		amqp.Compose(amqp.Source, address), amqp.Compose(amqp.Target, address), none, none, zero)
}

func transfer(handle, id uint32, more bool, payload []byte) []byte {
	body := amqp.Compose(amqp.Transfer, amqp.Fields{amqp.Uint(handle), amqp.Uint(id), amqp.Binary([]byte{byte(id)}), zero, {}, amqp.Bool(more)})
	return amqp.Frame{Body: body, Payload: payload}.Append(nil)
}

func credit(handle, count, size uint32, drain bool) []byte {
	return frame(amqp.Flow, zero, many, zero, many, amqp.Uint(handle), amqp.Uint(count), amqp.Uint(size), amqp.Value{}, amqp.Bool(drain))
}

// opening is how a peer sets up link 0, on which the client sends, and link 1, on which the broker does.
func opening(client bool) []byte {
	remote, receives := amqp.Ushort(0), uint32(0)
	if client {
		remote, receives = amqp.Value{}, 1
	}
	return slices.Concat([]byte(amqp.ProtocolAMQP),
		frame(amqp.Open, amqp.String("id"), amqp.Value{}, amqp.Value{}, amqp.Value{}, amqp.Uint(60_000)),
		frame(amqp.Begin, remote, zero, many, many), attach("out", 0, !client), attach("in", 1, client), credit(receives, 0, 5, false))
}

// opened runs a test on a connection that has been set up.
func opened(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(0, nil)
		defer r.stop()
		r.send(opening(true))
		r.broker.send(opening(false))
		r.take()
		r.broker.take()
		test(t, r)
	})
}

func (r *rig) on(op wire.Op, side wire.Side, a wire.Action) {
	r.decide = func(e *wire.Event) {
		if e.Is(op, side) && !e.Forged {
			e.Action = a
		}
	}
}

// expect requires that the relay has written these kinds of frame, and returns them.
func expect(t *testing.T, s *stream, want string) (frames []amqp.Frame) {
	t.Helper()
	var kinds []string
	for b := bytes.NewBuffer(s.take()); b.Len() > 0; {
		f, err := amqp.ReadFrame(b, 1<<20)
		if err != nil {
			t.Fatal(err)
		}
		frames, kinds = append(frames, f), append(kinds, strings.Replace(f.Body.Kind().String(), "unknown", "heartbeat", 1))
	}
	if got := strings.Join(kinds, " "); got != want {
		t.Fatalf("the relay wrote %q, want %q", got, want)
	}
	return frames
}

func TestAHeldPublishHoldsItsLinkAndTheCloseButNothingElse(t *testing.T) {
	opened(t, func(t *testing.T, r *rig) {
		gate := make(chan struct{})
		r.on(wire.Publish, wire.Request, wire.Action{Held: true, Gate: gate})
		r.send(transfer(0, 0, false, encode("a", 1)))
		expect(t, r.broker, "heartbeat") // in its place, as the client believes that it has spoken
		r.decide = nil
		r.send(slices.Concat(transfer(0, 1, false, encode("b", 1)), heartbeat, credit(1, 0, 9, false)))
		expect(t, r.broker, "heartbeat flow")
		if published := r.events[len(r.events)-4:]; published[1].Behind != published[0].Seq {
			t.Errorf("the second publish is behind event %d, want %d", published[1].Behind, published[0].Seq)
		}
		r.send(frame(amqp.Close))
		close(r.in)
		synctest.Wait()
		if expect(t, r.broker, ""); r.broker.ended {
			t.Fatal("the end of the stream overtook a held frame")
		}
		close(gate)
		synctest.Wait()
		if expect(t, r.broker, "transfer transfer close"); !r.broker.ended {
			t.Error("the end of the stream was not passed on")
		}
	})
}

func TestABrokerHearsFromAClientWhoseEveryFrameIsLost(t *testing.T) {
	opened(t, func(t *testing.T, r *rig) {
		r.on(wire.Publish, wire.Request, wire.Action{Verb: wire.Drop})
		for id := range uint32(3) {
			r.send(transfer(0, id, false, encode("a", 1)))
			expect(t, r.broker, "heartbeat")
			time.Sleep(30 * time.Second)
		}
	})
}

func TestAReusedHandleWaitsForItsHeldDetach(t *testing.T) {
	opened(t, func(t *testing.T, r *rig) {
		gate := make(chan struct{})
		r.on(wire.Close, wire.Reply, wire.Action{Held: true, Gate: gate})
		r.send(slices.Concat(frame(amqp.Detach, one, yes), attach("next", 2, amqp.RoleReceiver)))
		r.broker.send(slices.Concat(frame(amqp.Detach, one, yes), attach("next", 1, amqp.RoleSender)))
		expect(t, r.stream, "heartbeat")
		close(gate)
		synctest.Wait()
		expect(t, r.stream, "detach attach")
	})
}

func TestADrainCanGoUnansweredAndTheLinkWorksAfterwards(t *testing.T) {
	opened(t, func(t *testing.T, r *rig) {
		r.on(wire.Drain, wire.Reply, wire.Action{Verb: wire.Drop})
		r.send(credit(1, 0, 5, true))
		r.broker.send(credit(1, 5, 0, true))
		expect(t, r.stream, "heartbeat")
		r.send(credit(1, 0, 2, false))
		flow := expect(t, r.broker, "flow flow")[1].Body
		if count, size := flow.Field(amqp.FlowDeliveryCount).Uint(), flow.Field(amqp.FlowLinkCredit).Uint(); count != 5 || size != 2 {
			t.Errorf("the broker was given %d from %d, want 2 from 5", size, count)
		}
	})
}

func TestASettlementCanBeRepeatedWhenItsAnswerIsLost(t *testing.T) {
	opened(t, func(t *testing.T, r *rig) {
		accepted := amqp.Compose(amqp.Accepted, amqp.Fields{})
		settle := frame(amqp.Disposition, amqp.Bool(amqp.RoleReceiver), zero, zero, amqp.Bool(false), accepted)
		answer := frame(amqp.Disposition, amqp.Bool(amqp.RoleSender), zero, zero, yes, accepted)
		r.on(wire.Settle, wire.Reply, wire.Action{Verb: wire.Drop})
		r.broker.send(transfer(1, 0, false, nil))
		r.send(settle)
		r.broker.send(answer)
		expect(t, r.broker, "disposition")
		r.send(settle)
		expect(t, r.broker, "disposition")
	})
}

func TestALostAttachIsAnsweredWhenTheClientGivesUp(t *testing.T) {
	opened(t, func(t *testing.T, r *rig) {
		r.on(wire.Subscribe, wire.Request, wire.Action{Verb: wire.Drop})
		r.send(slices.Concat(attach("next", 2, amqp.RoleReceiver), credit(2, 0, 1, false)))
		expect(t, r.stream, "")
		r.send(frame(amqp.Detach, amqp.Uint(2), yes))
		expect(t, r.stream, "attach detach")
		expect(t, r.broker, "heartbeat")
	})
}

func TestARefusedLoginEndsTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(0, nil)
		defer r.stop()
		r.on(wire.Auth, wire.Request, wire.Action{Verb: wire.Refuse, Code: "401"})
		init := amqp.Compose(amqp.SASLInit, amqp.Fields{amqp.Symbol("PLAIN"), amqp.Binary([]byte("\x00user\x00secret"))})
		r.send(amqp.Frame{Type: amqp.FrameSASL, Body: init}.Append([]byte(amqp.ProtocolSASL)))
		if code := expect(t, r.stream, "sasl-outcome")[0].Body.Field(amqp.SASLOutcomeCode).Int(); code != 1 || r.cut != wire.ByClose {
			t.Errorf("got outcome %d and the cut %q", code, r.cut)
		}
		if got := string(r.broker.take()); got != amqp.ProtocolSASL {
			t.Errorf("the broker got %q", got)
		}
	})
}

func TestWhatCannotBeReadIsNamedAndRelayedRaw(t *testing.T) {
	huge := append(binary.BigEndian.AppendUint32(nil, 1<<29), 2, 0, 0, 0)
	for says, input := range map[string][]byte{
		"speaks TLS":                   []byte("\x16\x03\x01\x02\x00\x01\x00\x01\xfc"),
		"speaks AMQP 0-9-1":            []byte("AMQP\x00\x00\x09\x01"),
		"speaks HTTP":                  []byte("POST / HTTP/1.1\r\n\r\n"),
		"other than a header":          []byte("hello, world"),
		"above the limit of 134217728": append(opening(true), huge...),
		"frame that can't be read":     slices.Concat(opening(true), transfer(0, 0, true, nil), []byte{0, 0, 0, 10, 2, 0, 0, 0, 0xc0, 9}),
	} {
		t.Run(says, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(0, nil)
				defer r.stop()
				r.send(bytes.Clone(input))
				r.send([]byte("more"))
				if got := r.broker.take(); !strings.Contains(r.blind, says) || string(got) != string(input)+"more" {
					t.Errorf("said %q and relayed %q", r.blind, got)
				}
			})
		})
	}
}

func TestWhatIsKeptGoesOnWhenTheRelayGivesUp(t *testing.T) {
	opened(t, func(t *testing.T, r *rig) {
		r.on(wire.Publish, wire.Request, wire.Action{Held: true, Gate: make(chan struct{})})
		var sent []byte
		for id := range uint32(7) { // more than its credit
			sent = append(sent, transfer(0, id, false, encode("a", 1))...)
		}
		sent = append(sent, "Anything else"...)
		r.send(bytes.Clone(sent))
		if got := bytes.TrimPrefix(r.broker.take(), heartbeat); !bytes.Equal(got, sent) {
			t.Errorf("the broker got %q, want %q", got, sent)
		}
	})
}

func TestAFrameThatIsCutOffIsPassedOn(t *testing.T) {
	opened(t, func(t *testing.T, r *rig) {
		part := transfer(0, 0, false, encode("a", 100))[:50]
		r.send(part)
		close(r.in)
		synctest.Wait()
		if got := r.broker.take(); !bytes.Equal(got, part) || !r.broker.ended {
			t.Errorf("the broker got %q; ended: %t", got, r.broker.ended)
		}
		r.broker.send(heartbeat)
		expect(t, r.stream, "heartbeat") // the other half is still open
	})
}

func TestCodes(t *testing.T) {
	for name, want := range map[string]amqprelay.Code{
		"503":                       {Condition: "com.microsoft:server-busy", Status: 503, Refusal: wire.Busy},
		"ServerBusy":                {Condition: "com.microsoft:server-busy", Status: 503, Refusal: wire.Busy},
		"com.microsoft:server-busy": {Condition: "com.microsoft:server-busy", Status: 503, Refusal: wire.Busy},
		"session-lock-lost":         {Condition: "com.microsoft:session-lock-lost", Status: 410, Refusal: wire.LockLost},
		"502":                       {Condition: "amqp:internal-error", Status: 502, Refusal: wire.Failed},
		"example.org:odd":           {Condition: "example.org:odd", Status: 500, Refusal: wire.Failed},
		"200":                       {},
		"busy":                      {},
	} {
		if got, err := amqprelay.ParseCode(name); got != want || (err != nil) != (want == amqprelay.Code{}) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, want)
		}
	}
}

// FuzzRelay sends anything over a connection that has been set up. With no fault
// and no delivery of several frames, it must come out as it went in.
func FuzzRelay(f *testing.F) {
	accept := frame(amqp.Disposition, yes, zero, amqp.Uint(1<<32-1), yes, amqp.Compose(amqp.Accepted, amqp.Fields{}))
	for faults := range 12 {
		f.Add(slices.Concat(transfer(0, 0, false, encode("a", 9)), credit(1, 0, 5, true), accept),
			slices.Concat(transfer(1, 0, true, nil), transfer(1, 0, false, encode("b", 9)), accept, credit(1, 5, 0, true)), uint8(faults))
		f.Add(slices.Concat(attach("next", 2, true), frame(amqp.Detach, zero, yes), frame(amqp.End), frame(amqp.Close)),
			slices.Concat(attach("next", 2, false), heartbeat, frame(amqp.End), frame(amqp.Begin, zero)), uint8(faults))
	}
	f.Fuzz(func(t *testing.T, fromClient, fromBroker []byte, faults uint8) {
		opened(t, func(t *testing.T, r *rig) {
			r.decide = func(e *wire.Event) {
				if verb := wire.Verb(uint64(faults) * e.Seq % 8); e.Can.Has(verb.Ability()) {
					e.Action.Verb, e.Action.Scope = verb, wire.Scope(faults%3)
				}
			}
			half := len(fromClient) / 2
			r.send(bytes.Clone(fromClient[:half]))
			r.broker.send(bytes.Clone(fromBroker))
			r.send(bytes.Clone(fromClient[half:]))
			close(r.in)
			close(r.broker.in)
			synctest.Wait()
			if faults == 0 && !hasLongDelivery(fromClient) && !hasLongDelivery(fromBroker) &&
				(!bytes.Equal(r.broker.take(), fromClient) || !bytes.Equal(r.take(), fromBroker)) {
				t.Error("the bytes were changed")
			}
		})
	})
}

func hasLongDelivery(b []byte) bool {
	for i := range b {
		size, _ := amqp.FrameSize(b[i:], len(b)-i)
		if f, _ := amqp.ParseFrame(b[i : i+size]); f.Body.Kind() == amqp.Transfer && f.Body.Field(amqp.TransferMore).Bool() {
			return true
		}
	}
	return false
}
