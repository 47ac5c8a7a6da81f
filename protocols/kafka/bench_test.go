package kafka

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

type noNeeds struct{ quietHop }

func (noNeeds) Needs() wire.Feature { return 0 }

// BenchmarkProduce relays a request and its response, without sockets or assertions.
func BenchmarkProduce(b *testing.B) {
	for _, size := range []int{200, 256 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			req := produce(-1)
			req.Topics[0].Partitions = []kmsg.ProduceRequestTopicPartition{{Records: make([]byte, size)}}
			resp := req.ResponseKind()
			shape.Answer(resp, []shape.Partition{{Topic: "orders"}}, 0)
			frames := [2][]byte{requestFrame(req, 1), responseFrame(resp, 1)}
			c, _ := newCluster(noNeeds{}, settings{})
			l, in := newConnection(c, quietConn{}, nil), new(bytes.Reader)
			l.requests.Pipe, l.responses.Pipe = pipe.New(in, io.Discard), pipe.New(in, io.Discard)
			ctx := b.Context()
			b.ReportAllocs()
			for b.Loop() {
				in.Reset(frames[0])
				sent := l.readFrames(ctx, &l.requests, "client", requestHeaderSize, l.relayRequest)
				in.Reset(frames[1])
				if answered := l.readFrames(ctx, &l.responses, "broker", responseHeaderSize, l.relayResponse); sent != nil || answered != nil {
					b.Fatal(sent, answered)
				}
			}
		})
	}
}
