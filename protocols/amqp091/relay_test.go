package amqp091

import (
	"bytes"
	"context"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

// replay relays two whole streams.
func replay(requests, replies io.Reader) (*fakeConn, error) {
	c := &fakeConn{peer: &peer{src: requests}, broker: &peer{src: replies}}
	return c, newRelay(&settings{}).Serve(context.Background(), c)
}

func inPieces(t *rapid.T, b []byte) io.Reader {
	var pieces []io.Reader
	for len(b) > 0 {
		n := rapid.IntRange(1, len(b)).Draw(t, "read")
		pieces, b = append(pieces, bytes.NewReader(b[:n])), b[n:]
	}
	return io.MultiReader(pieces...)
}

// drawCommand returns the frames of one command, and its body's digest if it is a message.
func drawCommand(t *rapid.T, ch uint16, side wire.Side) (frames [][]byte, digest string) {
	tag, bits := rapid.Uint64Range(0, 4).Draw(t, "tag"), rapid.Uint8Range(0, 3).Draw(t, "bits")
	if rapid.Bool().Draw(t, "plain") {
		return [][]byte{rapid.SampledFrom([][]byte{
			frame.Build(ch, frame.BasicAck, tag, bits), frame.Build(ch, frame.BasicNack, tag, bits), consume(ch, "c"),
			frame.Build(ch, frame.ConfirmSelect, bits), frame.Build(ch, frame.BasicConsumeOk, "c"), frame.Build(ch, 77<<16|7, tag),
		}).Draw(t, "method")}, ""
	}
	body := bytes.Repeat([]byte{0xCE, byte(ch), bits}, rapid.IntRange(0, 3000).Draw(t, "size"))
	frames = [][]byte{publishMethod(ch, bits), header(ch, len(body), 0)}
	if side == wire.Reply {
		frames[0] = frame.Build(ch, frame.BasicDeliver, "c", tag, bits, "", "q")
	}
	for part := range slices.Chunk(body, 2000) {
		frames = append(frames, frame.New(frame.TypeBody, ch, part))
	}
	return frames, (&fakeHop{}).Digest(body)
}

// drawStream interleaves the frames of three channels and heartbeats.
func drawStream(t *rapid.T, side wire.Side) (stream []byte, digests []string) {
	queues := [][][]byte{{frame.Heartbeat, frame.Heartbeat}}
	for ch := uint16(1); ch <= 3; ch++ {
		queue := [][]byte{frame.Build(ch, frame.ChannelOpen+frame.Method(side-wire.Request), "")}
		for range rapid.IntRange(0, 5).Draw(t, "commands") {
			frames, digest := drawCommand(t, ch, side)
			if queue = append(queue, frames...); digest != "" {
				digests = append(digests, digest)
			}
		}
		queues = append(queues, queue)
	}
	for len(queues) > 0 {
		i := rapid.IntRange(0, len(queues)-1).Draw(t, "channel")
		if stream, queues[i] = append(stream, queues[i][0]...), queues[i][1:]; len(queues[i]) == 0 {
			queues = slices.Delete(queues, i, i+1)
		}
	}
	return stream, digests
}

func TestWithNoFaultBytesOutEqualBytesIn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		requests, published := drawStream(t, wire.Request)
		requests = append([]byte(frame.Greeting), requests...)
		replies, _ := drawStream(t, wire.Reply)
		c, err := replay(inPieces(t, requests), inPieces(t, replies))
		if err != nil || c.blind != "" || !bytes.Equal(c.broker.got, requests) || !bytes.Equal(c.got, replies) {
			t.Fatalf("error %v, blind %q; the broker got %d of %d bytes, the client %d of %d",
				err, c.blind, len(c.broker.got), len(requests), len(c.got), len(replies))
		}
		var seen []string
		for _, e := range c.events {
			if e.Is(wire.Publish, wire.Request) {
				seen = append(seen, e.Items[0].Digest)
			}
			if most := (map[wire.Side]map[wire.Op]wire.Ability{wire.Request: Protocol.Support.Requests, wire.Reply: Protocol.Support.Replies})[e.Side][e.Op]; !most.Has(e.Can) {
				t.Fatalf("%+v can do more than the protocol declares", e)
			}
		}
		if slices.Sort(seen); !slices.Equal(seen, slices.Sorted(slices.Values(published))) {
			t.Fatalf("saw the publishes %v, want %v", seen, published)
		}
	})
}

func FuzzRelay(f *testing.F) {
	open := []byte(frame.Build(1, frame.ChannelOpen, ""))
	f.Add(slices.Concat(open, consume(1, "c"), mandatory("m1"), ackUpTo(1)), slices.Concat(deliver(1, "m1"), returned("m1"), closeWith(406, timeoutText)))
	f.Add(slices.Concat(open, publishMethod(1, 0), publishMethod(2, 0), content(1, "p")), []byte(frame.Greeting))
	f.Fuzz(func(t *testing.T, requests, replies []byte) {
		requests = append([]byte(frame.Greeting), requests...)
		if bytes.Contains(requests, []byte("\x00\x0a\x00\x1f")) {
			return // connection.tune-ok can ask for heartbeats
		}
		c, err := replay(iotest.HalfReader(bytes.NewReader(requests)), bytes.NewReader(replies))
		if err != nil || !bytes.Equal(c.broker.got, requests) || !bytes.Equal(c.got, replies) {
			t.Fatalf("error %v; the broker got %q, the client %q", err, c.broker.got, c.got)
		}
	})
}

func TestWhatIsNotUnderstoodIsRelayedBlind(t *testing.T) {
	for why, requests := range map[string][]byte{
		"unknown type 9":                 frame.New(9, 0, nil),
		"lacks its end marker":           []byte("\x08\x00\x00\x00\x00\x00\x00!"),
		"passes the limit of 268435456":  []byte("\x01\x00\x01\xff\xff\xff\xffabc"),
		"passes the limit of 4096":       slices.Concat(frame.Build(0, frame.ConnectionTuneOk, uint16(0), uint32(4096), uint16(0)), []byte("\x03\x00\x01\x00\x00\x20\x00")),
		"passes the limit of 256 MiB":    slices.Concat(publishMethod(1, 0), header(1, 1<<40, 0)),
		"basic.ack is cut short":         frame.Build(1, frame.BasicAck, uint16(1)),
		"a content header is cut short":  slices.Concat(publishMethod(1, 0), header(1, 0, 1<<7)),
		"basic.publish is broken off":    slices.Concat(publishMethod(1, 0), ack(1)),
		"a message is sent on channel 0": publish(0, "m1"),
	} {
		requests = slices.Concat([]byte(frame.Greeting), requests)
		c, err := replay(bytes.NewReader(requests), strings.NewReader(""))
		if err != nil || !strings.Contains(c.blind, why) || !bytes.Equal(c.broker.got, requests) {
			t.Errorf("%s: error %v, blind %q, the broker got %q", why, err, c.blind, c.broker.got)
		}
	}
}

func TestUnknownMethodPassesUntouched(t *testing.T) {
	script(t, func(r *rig) {
		r.up(frame.Build(1, 77<<16|7, "x"), content(1, "m1"))
		if e := r.last(); e.Op != wire.Other || e.Native != "77.7" || r.blind != "" {
			t.Errorf("event %+v, blind %q", e, r.blind)
		}
	})
}

func TestPeerThatSpeaksSomethingElseIsNamed(t *testing.T) {
	for greeting, want := range map[string]string{
		"AMQP\x03\x01\x00\x00":             "speaks AMQP 1.0",
		"\x16\x03\x01\x02\x00\x01\x00\x01": "speaks TLS",
		"GET / HTTP/1.1\r\n":               "speaks HTTP",
		"password":                         "did not begin with an AMQP 0-9-1",
	} {
		c, err := replay(strings.NewReader(greeting), nil)
		if err == nil || !strings.Contains(err.Error(), want) || string(c.got) != frame.Greeting {
			t.Errorf("%q: error %v, answer %q", greeting, err, c.got)
		}
	}
	c, _ := replay(strings.NewReader(frame.Greeting), strings.NewReader("AMQP\x00\x01\x00\x00"))
	if !strings.Contains(c.blind, "speaks AMQP 1.0") {
		t.Errorf("an AMQP 1.0 upstream: blind %q", c.blind)
	}
}

func TestEnvKeepsTheAccountAndTheVirtualHost(t *testing.T) {
	u, _ := url.Parse("amqp://app:p%40ss@broker.example:5672/%2Fshop?heartbeat=5")
	r, _ := (&settings{}).Open(&fakeHop{tls: true, upstream: protocols.Upstream{URL: u}})
	if got := r.Env()["AMQP_URL"]; got != "amqps://app:p%40ss@127.0.0.1:9/%2Fshop?heartbeat=5" {
		t.Error(got)
	}
}

func TestCodes(t *testing.T) {
	for _, code := range slices.Concat([]string{"404", "not-found", "NACK"}, transientCodes(wire.Publish, ""), transientCodes(wire.Poll, "")) {
		if err := checkCode(code); err != nil {
			t.Error(err)
		}
	}
	if err := checkCode("200"); err == nil || !strings.Contains(err.Error(), "PRECONDITION_FAILED") {
		t.Errorf("200: %v", err)
	}
}

func TestLedgerTakesWhatAnAcknowledgementCovers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l pendingList[uint64]
		var open []uint64
		for next := uint64(1); next < 40; {
			if rapid.IntRange(0, 2).Draw(t, "step") < 2 {
				l.add(next, next)
				open, next = append(open, next), next+1
				continue
			}
			tag, cumulative := rapid.Uint64Range(0, next).Draw(t, "tag"), rapid.Bool().Draw(t, "cumulative")
			var got, want []uint64
			open = slices.DeleteFunc(open, func(n uint64) bool {
				covered := n == tag || cumulative && (n < tag || tag == 0)
				if covered {
					want = append(want, n)
				}
				return covered
			})
			for _, e := range l.take(tag, cumulative) {
				got = append(got, e.value)
			}
			if !slices.Equal(got, want) || len(l.pending()) != len(open) {
				t.Fatalf("took %v, want %v; %d are left, want %d", got, want, len(l.pending()), len(open))
			}
		}
	})
}

// quietConn keeps neither events nor bytes.
type quietConn struct{ *fakeConn }

func (quietConn) Observe(*wire.Event)         {}
func (quietConn) Write(b []byte) (int, error) { return len(b), nil }
func (quietConn) Dial(context.Context) (protocols.Stream, error) {
	return quietConn{&fakeConn{peer: &peer{src: strings.NewReader("")}}}, nil
}

func BenchmarkPublish(b *testing.B) {
	message := slices.Concat(publishMethod(1, 0), header(1, 200, 1<<7, "id"), frame.New(frame.TypeBody, 1, make([]byte, 200)))
	stream := slices.Concat([]byte(frame.Greeting), frame.Build(1, frame.ChannelOpen, ""), bytes.Repeat(message, b.N))
	relay, _ := (&settings{}).Open(&fakeHop{})
	b.ReportAllocs()
	b.ResetTimer()
	if err := relay.Serve(b.Context(), quietConn{&fakeConn{peer: &peer{src: bytes.NewReader(stream)}}}); err != nil {
		b.Fatal(err)
	}
}
