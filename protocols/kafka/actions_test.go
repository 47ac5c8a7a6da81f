package kafka

import (
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	local "github.com/skewproxy/skewproxy/internal/brokers/kafka"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols/kafka/internal/records"
	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// produce sends one record to each of the two partitions of orders.
func produce(acks int16) *kmsg.ProduceRequest {
	record := kmsg.Record{Length: 7, Value: []byte("v")}
	batch := kmsg.RecordBatch{Length: 57, Magic: 2, ProducerID: -1, NumRecords: 1, Records: record.AppendTo(nil)}
	batch.CRC = int32(crc32.Checksum(batch.AppendTo(nil)[21:], crc32.MakeTable(crc32.Castagnoli)))
	return &kmsg.ProduceRequest{Version: 9, Acks: acks, Topics: []kmsg.ProduceRequestTopic{{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{
		{Partition: 0, Records: batch.AppendTo(nil)}, {Partition: 1, Records: batch.AppendTo(nil)},
	}}}}
}

func fetch(waitMillis int32, offset int64) *kmsg.FetchRequest {
	return &kmsg.FetchRequest{
		Version: 8, ReplicaID: -1, MaxWaitMillis: waitMillis, MinBytes: 1, MaxBytes: 1 << 20, SessionEpoch: -1,
		Topics: []kmsg.FetchRequestTopic{{Topic: "orders", Partitions: []kmsg.FetchRequestTopicPartition{
			{Partition: 0, FetchOffset: offset, PartitionMaxBytes: 1 << 20}, {Partition: 1, FetchOffset: offset, PartitionMaxBytes: 1 << 20},
		}}},
	}
}

func codesOf(resp kmsg.Response) (codes [2]int16) {
	for p, n := range shape.Partitions(resp) {
		codes[p.Index] = shape.Get[int16](n, "ErrorCode")
	}
	return codes
}

func countsOf(resp kmsg.Response) (counts [2]int) {
	for p, n := range shape.Partitions(resp) {
		for batch := range records.Batches(shape.Get[[]byte](n, "RecordBatches")) {
			counts[p.Index] += batch.Count()
		}
	}
	return counts
}

func TestActionsOnProduce(t *testing.T) {
	refuse, second := wire.Action{Verb: wire.Refuse}, wire.Action{Verb: wire.Refuse, Code: "19", Items: []int{1}}
	for name, c := range map[string]struct {
		side   wire.Side
		action wire.Action
		shown  [2]int16
		stored [2]int
	}{
		"refused":                    {wire.Request, refuse, [2]int16{6, 6}, [2]int{0, 0}},
		"one partition refused":      {wire.Request, second, [2]int16{0, 19}, [2]int{1, 0}},
		"stored, and shown an error": {wire.Reply, second, [2]int16{0, 19}, [2]int{1, 1}},
		"faked":                      {wire.Request, wire.Action{Verb: wire.Fake}, [2]int16{}, [2]int{0, 0}},
		"duplicated":                 {wire.Request, wire.Action{Verb: wire.Duplicate}, [2]int16{}, [2]int{2, 2}},
		"delayed":                    {wire.Reply, wire.Action{Delay: 20 * time.Millisecond}, [2]int16{}, [2]int{1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			client := dial(t, start(t, 0, once(t, wire.Publish, c.side, c.action)).Addr)
			// The long poll before it and the read after it must keep their places.
			client.write(requestFrame(fetch(30, 0), 1), requestFrame(produce(-1), 2), requestFrame(fetch(0, 0), 3))
			client.answer(fetch(0, 0), 1)
			shown, stored := codesOf(client.answer(produce(-1), 2)), countsOf(client.answer(fetch(0, 0), 3))
			if shown != c.shown || stored != c.stored {
				t.Errorf("shown %v and stored %v, want %v and %v", shown, stored, c.shown, c.stored)
			}
		})
	}
}

func TestActionsOnFetch(t *testing.T) {
	first := wire.Action{Verb: wire.Refuse, Items: []int{0}}
	for name, c := range map[string]struct {
		op     wire.Op
		side   wire.Side
		action wire.Action
		shown  [2]int16
		got    [2]int
	}{
		"refused":                {wire.Poll, wire.Request, wire.Action{Verb: wire.Refuse}, [2]int16{6, 6}, [2]int{}},
		"one partition refused":  {wire.Poll, wire.Request, first, [2]int16{6, 0}, [2]int{0, 2}},
		"one partition withheld": {wire.Deliver, wire.Reply, first, [2]int16{6, 0}, [2]int{0, 2}},
		"delivered twice":        {wire.Deliver, wire.Reply, wire.Action{Verb: wire.Duplicate}, [2]int16{}, [2]int{4, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			resp := dial(t, start(t, 4, once(t, c.op, c.side, c.action)).Addr).ask(fetch(0, 0))
			if shown, got := codesOf(resp), countsOf(resp); shown != c.shown || got != c.got {
				t.Errorf("shown %v and got %v, want %v and %v", shown, got, c.shown, c.got)
			}
		})
	}
}

func TestAHurriedFetchDoesNotWait(t *testing.T) {
	p := start(t, 0, once(t, wire.Poll, wire.Request, wire.Action{Hurry: true}))
	dial(t, p.Addr).ask(fetch(600_000, 0))
	p.Await(func(e *wire.Event) bool { return e.Wait == 10*time.Minute })
}

func TestNothingFollowsADroppedFrame(t *testing.T) {
	for side, stored := range map[wire.Side][2]int{wire.Request: {0, 0}, wire.Reply: {2, 2}} {
		p := start(t, 0, once(t, wire.Publish, side, wire.Action{Verb: wire.Drop}))
		client := dial(t, p.Addr)
		client.write(requestFrame(produce(-1), 1), requestFrame(produce(-1), 2), requestFrame(&kmsg.ApiVersionsRequest{}, 3))
		p.Await(func(e *wire.Event) bool { return e.Is(wire.Other, side) && !e.Reaches() })
		client.hearsNothing()
		if got := countsOf(dial(t, p.Addr).ask(fetch(0, 0))); got != stored {
			t.Errorf("after a lost %s, the log has %v", side, got)
		}
	}
}

func TestAcksZeroHasNoResponseToLose(t *testing.T) {
	client := dial(t, start(t, 0, once(t, wire.Publish, wire.Request, wire.Action{Verb: wire.Drop})).Addr)
	client.write(requestFrame(produce(0), 8), requestFrame(produce(0), 9))
	if got := countsOf(client.ask(fetch(0, 0))); got != [2]int{1, 1} {
		t.Errorf("the log has %v", got)
	}
}

func TestDisconnect(t *testing.T) {
	for how, after := range map[wire.How]func(peer){wire.ByReset: peer.isClosed, wire.ByClose: peer.isClosed, wire.BySilence: peer.hearsNothing} {
		client := dial(t, start(t, 0, once(t, wire.Publish, wire.Reply, wire.Action{Verb: wire.Disconnect, How: how})).Addr)
		client.write(requestFrame(produce(-1), 1), requestFrame(produce(-1), 2))
		after(client)
	}
}

func TestAMutedConnectionWaitsOutItsThrottle(t *testing.T) {
	const throttle = 150 * time.Millisecond
	client := dial(t, start(t, 0, once(t, wire.Poll, wire.Reply, wire.Action{Verb: wire.Throttle, Time: throttle, Mute: true})).Addr)
	began := time.Now()
	client.ask(fetch(0, 0))
	if client.ask(fetch(0, 0)); time.Since(began) < throttle {
		t.Errorf("the next response came after %s", time.Since(began))
	}
}

func TestAnIncrementalFetchStillNamesItsPartitions(t *testing.T) {
	p := start(t, 2, nil)
	client, req := dial(t, p.Addr), fetch(0, 1)
	req.SessionEpoch = 0
	req.SessionID = client.ask(req).(*kmsg.FetchResponse).SessionID
	req.SessionEpoch, req.Topics = 1, nil
	req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "orders", Partitions: []int32{0}}}
	client.ask(req)
	if last := p.Events()[3]; last.Entity != "orders" || !slices.Equal(last.Items, []wire.Item{{Partition: "1", Offset: 1}}) {
		t.Errorf("got %+v", last)
	}
}

func TestDigestsSeeThroughEveryCodec(t *testing.T) {
	p, body := start(t, 0, nil), strings.Repeat("body", 100)
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	for _, codec := range codecs {
		client, ctx := newClient(t, p.Addr, kgo.ProducerBatchCompression(codec))
		check(t, client.ProduceSync(ctx, kgo.StringRecord(body), kgo.StringRecord(body)).FirstErr())
	}
	dial(t, p.Addr).ask(fetch(0, 0))
	offsets := map[wire.Op][]int64{}
	for _, e := range p.Events() {
		for _, item := range e.Items {
			if e.Side == wire.Reply && e.Entity == "orders" && item.Digest == p.Digest([]byte(body)) {
				offsets[e.Op] = append(offsets[e.Op], item.Offset)
			}
		}
	}
	if want := []int64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}; !slices.Equal(offsets[wire.Publish], want) || !slices.Equal(offsets[wire.Deliver], want) {
		t.Errorf("found the body at %v", offsets)
	}
}

func TestOnlyTheBrokersTimesAreShifted(t *testing.T) {
	for stamped, want := range map[bool]time.Duration{true: time.Hour, false: 0} {
		p := relaytest.Start(t, Protocol, startCluster(t, local.Options{LogAppendTime: stamped}, 1), func(e *wire.Event) {
			if e.Can.Has(wire.CanShift) {
				e.Action.Shift = time.Hour
			}
		})
		client, ctx := newClient(t, p.Addr, kgo.ConsumeTopics("orders"))
		fetches := client.PollFetches(ctx)
		check(t, fetches.Err())
		if got := time.Until(fetches.Records()[0].Timestamp).Round(time.Hour); got != want {
			t.Errorf("stamped %t: the record is %s ahead", stamped, got)
		}
		stored := dial(t, p.Addr).ask(produce(-1)).(*kmsg.ProduceResponse).Topics[0].Partitions[0].LogAppendTime
		if stamped && time.Until(time.UnixMilli(stored)).Round(time.Hour) != want || !stamped && stored != -1 {
			t.Errorf("stamped %t: appended at %d", stamped, stored)
		}
	}
}

func TestAGroupMemberThroughMovesAndALostCommit(t *testing.T) {
	for name, opts := range map[string][]kgo.Opt{"classic": nil, "KIP-848": {kgo.ServerSideBalancer()}} {
		t.Run(name, func(t *testing.T) {
			faults := []func(*wire.Event){
				once(t, wire.Subscribe, wire.Request, wire.Action{Verb: wire.Move, Scope: wire.ScopeGroup}),
				once(t, wire.Poll, wire.Request, wire.Action{Verb: wire.Move, Scope: wire.ScopePartition}),
				once(t, wire.Settle, wire.Request, wire.Action{Verb: wire.Fake}),
			}
			p := relaytest.Start(t, Protocol, startCluster(t, local.Options{Nodes: 3}, 2), func(e *wire.Event) {
				for _, fault := range faults {
					fault(e)
				}
			})
			client, ctx := newClient(t, p.Addr, append(opts, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())...)
			for got := 0; got < 2; {
				got += client.PollFetches(ctx).NumRecords()
				check(t, ctx.Err())
			}
			check(t, client.CommitUncommittedOffsets(ctx))
			committed, err := (&kmsg.OffsetFetchRequest{Group: "g"}).RequestWith(ctx, client)
			if check(t, err); len(committed.Topics) > 0 {
				t.Errorf("the broker has %+v", committed.Topics)
			}
			client.LeaveGroup()
			for _, wanted := range []func(*wire.Event) bool{
				func(e *wire.Event) bool { return e.Op == wire.Subscribe && e.Code == "NOT_COORDINATOR" && !e.Forged },
				func(e *wire.Event) bool { return e.Is(wire.Subscribe, wire.Reply) && len(e.Items) == 2 },
				func(e *wire.Event) bool { return e.Is(wire.Poll, wire.Reply) && e.Refused() && !e.Forged },
				func(e *wire.Event) bool { return e.Op == wire.Deliver && e.Entity == "orders" && e.Node != "" },
				func(e *wire.Event) bool { return e.Op == wire.Settle && e.Forged && e.Items[0].Offset == 1 },
				func(e *wire.Event) bool { return e.Op == wire.Close && e.Scope == wire.ScopeGroup },
			} {
				if e := p.Await(wanted); e.Group != "g" || (e.Op == wire.Close && (e.Native == "LeaveGroup") != (opts == nil)) {
					t.Errorf("got %+v", e)
				}
			}
		})
	}
}
