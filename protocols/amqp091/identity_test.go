package amqp091

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

func TestEqualBodiesWithNoIDKeepTheirNumbers(t *testing.T) {
	script(t, func(r *rig) {
		var got []string
		send := func(tag uint64, redelivered uint8) {
			r.down(deliverMethod(tag, redelivered), header(1, 2, 0), frame.New(frame.TypeBody, 1, []byte("{}")))
			_, number, _ := strings.Cut(r.last().Items[0].Message, "-")
			got = append(got, number)
		}
		r.consuming()
		send(1, 0)
		send(2, 0)
		send(3, 0)
		r.up(requeue(2))
		send(4, 1)
		r.up(ack(1), closeWith(frame.Success, ""))
		r.down(closeOk())
		r.open(1)
		r.consuming()
		send(1, 1)
		send(2, 1)
		send(3, 0)
		if want := []string{"", "2", "3", "2", "2", "3", "4"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestPublishHasItsMessageIDAsKey(t *testing.T) {
	script(t, func(r *rig) {
		r.confirming()
		r.up(publish(1, "m1"))
		r.down(ack(1))
		if item := r.last().Items[0]; item.Key == "" || item.Key != item.Digest {
			t.Errorf("got %+v", item)
		}
	})
}

func TestRefusedDeclareNamesItsQueue(t *testing.T) {
	declare := func(bits uint8) []byte {
		return frame.Build(1, frame.QueueDeclare, uint16(0), "orders", bits, []byte{})
	}
	const noWait = 1 << 4
	for name, c := range map[string]struct {
		bits    uint8
		code    frame.Code
		channel uint16
	}{"answered": {0, frame.PreconditionFailed, 1}, "no-wait": {noWait, frame.PreconditionFailed, 1}, "hard": {0, 503, 0}} {
		script(t, func(r *rig) {
			r.up(declare(c.bits))
			r.down(closeReason{c.code, "no", frame.QueueDeclare}.frame(c.channel))
			if !slices.ContainsFunc(r.events, func(e wire.Event) bool { return e.Refused() && e.Entity == "orders" && e.Code == c.code.String() }) {
				t.Errorf("%s: no event names the queue: %+v", name, r.events)
			}
		})
	}
}

func TestHeartbeatIsProposedAndStatedAsATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := connect(t, newRelay(&settings{Heartbeat: 5 * time.Second}))
		tune := func(seconds uint16) []byte {
			return frame.Build(0, frame.ConnectionTune, uint16(9), uint32(9), seconds)
		}
		r.up(frame.Build(0, frame.ConnectionSecureOk, []byte{}))
		r.brokerSays(tune(60))
		r.clientGets(tune(5))
		r.up(frame.Build(0, frame.ConnectionTuneOk, uint16(0), uint32(0), uint16(5)))
		if got := r.last().Timeout; got != 15*time.Second {
			t.Errorf("got %s", got)
		}
	})
}
