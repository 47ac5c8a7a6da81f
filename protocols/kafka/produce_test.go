package kafka

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/wire"
)

// A version that kmsg learns may add fields, which this would show.
func TestProduceIsReadAsKmsgWritesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := findAPI(0, rapid.Int16Range(0, new(kmsg.ProduceRequest).MaxVersion()).Draw(t, "version"))
		req := &kmsg.ProduceRequest{Version: a.version, Acks: 1, TimeoutMillis: 5}
		resp := &kmsg.ProduceResponse{Version: a.version, ThrottleMillis: 7}
		for i, name := range rapid.SliceOfN(rapid.StringN(0, 3, 12), 0, 3).Draw(t, "topics") {
			asked := kmsg.ProduceRequestTopic{Topic: name, TopicID: [16]byte{byte(i)}}
			answered := kmsg.ProduceResponseTopic{Topic: name, TopicID: asked.TopicID}
			for _, n := range rapid.SliceOfN(rapid.Int32Range(0, 300), 0, 3).Draw(t, "partitions") {
				asked.Partitions = append(asked.Partitions, kmsg.ProduceRequestTopicPartition{Partition: n, Records: make([]byte, n)})
				p := kmsg.NewProduceResponseTopicPartition()
				p.Partition, p.ErrorCode, p.BaseOffset, p.LogAppendTime, p.LogStartOffset = n, 1, 2, 3, 4
				answered.Partitions = append(answered.Partitions, p)
			}
			req.Topics, resp.Topics = append(req.Topics, asked), append(resp.Topics, answered)
		}
		gotReq, gotResp := readProduceRequest(req.AppendTo(nil), a), readProduceResponse(resp.AppendTo(nil), a)
		if gotReq == nil || gotResp == nil || !bytes.Equal(gotReq.AppendTo(nil), req.AppendTo(nil)) || !bytes.Equal(gotResp.AppendTo(nil), resp.AppendTo(nil)) {
			t.Fatalf("got %+v and %+v", gotReq, gotResp)
		}
		(&request{body: gotReq}).recycle()
		(&response{body: gotResp}).recycle()
	})
}

func TestAnUnusualProduceIsLeftToKmsg(t *testing.T) {
	req := produce(-1)
	req.TransactionID = kmsg.StringPtr("t")
	got, _ := decodeRequest(requestFrame(req, 1), findAPI(0, req.Version))
	if id := got.body.(*kmsg.ProduceRequest).TransactionID; id == nil || *id != "t" {
		t.Errorf("got %+v", got.body)
	}
}

func TestAFrameWithTooManyPartitionsIsNotListed(t *testing.T) {
	req := &kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{Partitions: make([]kmsg.ProduceRequestTopicPartition, maxItems+10)}}}
	c, _ := newCluster(quietHop{}, settings{})
	l, x := newConnection(c, quietConn{}, nil), &exchange{api: findAPI(0, 9), items: make([]wire.Item, 0, maxItems+1)}
	if l.describeRequest(new(wire.Event), x, req); !l.blind.Load() || len(x.items) > maxItems+1 {
		t.Errorf("it listed %d, and blind is %t", len(x.items), l.blind.Load())
	}
}
