package kafka

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

func TestEveryMessageIsMeasuredToItsEnd(t *testing.T) {
	assigned := &kmsg.ConsumerGroupHeartbeatResponse{Assignment: sample(new(kmsg.ConsumerGroupHeartbeatResponseAssignment))}
	measure := func(a *api, side wire.Side, msg shape.Message) {
		body := msg.AppendTo(nil)
		if size, ok := a.layout(side).Measure(body, 1000); !ok || size != len(body) {
			t.Errorf("the %s of %s v%d has %d bytes, and measured %d", side, a.name, a.version, len(body), size)
		}
	}
	measure(findAPI(assigned.Key(), 0), wire.Reply, assigned)
	for a := range everyAPI {
		measure(a, wire.Request, a.newRequest())
		measure(a, wire.Request, sampleRequest(a))
		measure(a, wire.Reply, a.newResponse())
		measure(a, wire.Reply, sample(a.newResponse()))
	}
}

func TestAFrameThatListsTooMuchPassesUnread(t *testing.T) {
	tooMany := requestFrame(&kmsg.OffsetFetchRequest{Version: 8, Groups: make([]kmsg.OffsetFetchRequestGroup, maxRequestEntries+1)}, 1)
	const claimed = 50_000 // topics, in as many bytes
	liar := framed(slices.Concat([]byte("\x00\x03\x00\x01\x00\x00\x00\x01\x00\x00"), be.AppendUint32(nil, claimed), bytes.Repeat([]byte{0x7f}, claimed)))
	for _, frame := range [][]byte{tooMany, liar} {
		if allocations := testing.AllocsPerRun(1, func() { decodeRequest(frame, apiOf(frame)) }); allocations > 1 {
			t.Errorf("decoding it took %v allocations", allocations)
		}
		p, client, broker := between(t, nil)
		go client.write(frame)
		if !bytes.Equal(broker.read(), frame) {
			t.Error("the frame was changed")
		}
		p.Await(func(e *wire.Event) bool { return e.Kind == wire.Blind && strings.Contains(e.Note, "100000 entries") })
	}
}
