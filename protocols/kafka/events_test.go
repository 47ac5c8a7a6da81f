package kafka

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/skewproxy/skewproxy/internal/brokers"
	local "github.com/skewproxy/skewproxy/internal/brokers/kafka"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/wire"
)

// exchangeWith sends a request through the relay, has the broker give resp, and returns what the client gets.
func exchangeWith(client, broker peer, req kmsg.Request, resp kmsg.Response) kmsg.Response {
	client.t.Helper()
	client.write(requestFrame(req, 1))
	broker.read()
	resp.SetVersion(req.GetVersion())
	broker.write(responseFrame(resp, 1))
	return client.answer(req, 1)
}

func lastEvent(p *relaytest.Proxy) wire.Event {
	events := p.Events()
	return events[len(events)-1]
}

func TestAPublishAndTheAuditKnowARecordAlike(t *testing.T) {
	upstream := startCluster(t, local.Options{}, 0)
	p := relaytest.Start(t, Protocol, upstream, nil)
	client, ctx := newClient(t, p.Addr)
	a, b, empty := []byte("a"), []byte("b"), []byte{}
	check(t, client.ProduceSync(ctx, &kgo.Record{Key: a}, &kgo.Record{Key: b}, &kgo.Record{Key: a, Value: empty}, &kgo.Record{Value: empty}).FirstErr())
	var published, audited []string
	for _, e := range p.Events() {
		for _, item := range e.Items {
			if e.Is(wire.Publish, wire.Request) && !slices.Contains(published, item.Key+"="+item.Digest) {
				published = append(published, item.Key+"="+item.Digest)
			}
		}
	}
	check(t, upstream.Local.(brokers.Auditor).Audit(ctx, "orders", func(s brokers.Stored) {
		key := ""
		if s.Key != nil {
			key = p.Digest(s.Key)
		}
		audited = append(audited, key+"="+p.Digest(s.Body))
	}))
	if len(published) != 4 || !slices.Equal(published, audited) {
		t.Errorf("published %q, and the audit found %q", published, audited)
	}
}

func TestOnlyTheBrokersOwnErrorLeavesAPublishUncertain(t *testing.T) {
	p, client, broker := between(t, nil)
	for _, c := range []struct {
		code      int16
		offset    int64
		uncertain bool
	}{{0, 5, false}, {7, -1, true}, {20, -1, true}, {19, -1, false}, {6, -1, false}, {6, 5, true}} {
		exchangeWith(client, broker, produce(-1), &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{
			{Topic: "orders", Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: c.code, BaseOffset: c.offset}}},
		}})
		if got := lastEvent(p).Items[0].Uncertain; got != c.uncertain {
			t.Errorf("code %d at offset %d: uncertain is %t", c.code, c.offset, got)
		}
	}
	p = start(t, 0, once(t, wire.Publish, wire.Request, wire.Action{Verb: wire.Refuse, Code: "7"}))
	if dial(t, p.Addr).ask(produce(-1)); lastEvent(p).Items[0].Uncertain {
		t.Error("a batch that never reached the broker is uncertain")
	}
}

func TestAnErrorAfterAnAppendAtOffsetZeroIsUncertain(t *testing.T) {
	p, client, broker := between(t, nil)
	for _, c := range []struct {
		offset, logStart int64
		uncertain        bool
	}{{0, 0, true}, {-1, 0, false}, {0, -1, false}} {
		exchangeWith(client, broker, produce(-1), &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{
			{Topic: "orders", Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: 6, BaseOffset: c.offset, LogStartOffset: c.logStart}}},
		}})
		if got := lastEvent(p).Items[0].Uncertain; got != c.uncertain {
			t.Errorf("offset %d in a log that starts at %d: uncertain is %t", c.offset, c.logStart, got)
		}
	}
}

func TestAFaultOnOnePartitionLeavesAnotherUncertain(t *testing.T) {
	published := func(code int16, offset int64) kmsg.Response {
		return &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{
			{Topic: "orders", Partitions: []kmsg.ProduceResponseTopicPartition{{Partition: 1, ErrorCode: code, BaseOffset: offset}}},
		}}
	}
	commit := &kmsg.OffsetCommitRequest{Version: 8, Group: "g", Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: "orders", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: 0}, {Partition: 1}}},
	}}
	committed := &kmsg.OffsetCommitResponse{Topics: []kmsg.OffsetCommitResponseTopic{
		{Topic: "orders", Partitions: []kmsg.OffsetCommitResponseTopicPartition{{Partition: 1, ErrorCode: 7}}},
	}}
	for name, c := range map[string]struct {
		op   wire.Op
		req  kmsg.Request
		resp kmsg.Response
	}{
		"the same code":   {wire.Publish, produce(-1), published(7, -1)},
		"after an append": {wire.Publish, produce(-1), published(6, 5)},
		"a commit":        {wire.Settle, commit, committed},
	} {
		p, client, broker := between(t, once(t, c.op, wire.Request, wire.Action{Verb: wire.Refuse, Code: "7", Items: []int{0}}))
		exchangeWith(client, broker, c.req, c.resp)
		if items := lastEvent(p).Items; items[0].Uncertain || !items[1].Uncertain {
			t.Errorf("%s: got %+v", name, items)
		}
	}
}

func TestTransactionsInBothVersions(t *testing.T) {
	for name, c := range map[string]struct {
		opts []kgo.Opt
		want []string
	}{
		"1": {[]kgo.Opt{kgo.MaxVersions(kversion.V3_5_0())}, []string{"acquire 0", "publish 0", "abandon 0", "publish 0", "settle 0", "complete 0"}},
		"2": {nil, []string{"acquire 0", "publish 0", "abandon 0", "publish 1", "settle 1", "complete 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, 1, nil)
			client, ctx := newClient(t, p.Addr)
			session, err := kgo.NewGroupTransactSession(append(c.opts,
				kgo.SeedBrokers(p.Addr), kgo.TransactionalID("t"), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("orders"), kgo.DisableClientMetrics(),
				kgo.FetchMaxWait(20*time.Millisecond), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
			)...)
			check(t, err)
			defer session.Close()
			for _, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
				check(t, session.PollRecords(ctx, 1).Err())
				check(t, session.Begin())
				check(t, session.ProduceSync(ctx, &kgo.Record{Topic: "orders", Partition: 1, Value: []byte("out")}).FirstErr())
				_, err = session.End(ctx, commit)
				check(t, err)
			}
			client.Close()
			var got []string
			for _, e := range p.Events() {
				if e.Txn == "t" && e.Side == wire.Reply && e.Op == wire.Transact {
					got = append(got, fmt.Sprint(e.Outcome, " ", e.Epoch))
				} else if e.Txn == "t" && e.Side == wire.Reply && e.Op != wire.Other {
					got = append(got, fmt.Sprint(e.Op, " ", e.Epoch))
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAbortedRecordsAreNotDelivered(t *testing.T) {
	p := start(t, 0, nil)
	client, ctx := newClient(t, p.Addr, kgo.TransactionalID("t"))
	for _, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		check(t, client.BeginTransaction())
		check(t, client.ProduceSync(ctx, kgo.StringRecord("v")).FirstErr())
		check(t, client.EndTransaction(ctx, commit))
	}
	for isolation, want := range [][]int64{{0, 2}, {2}} {
		req := fetch(0, 0)
		req.IsolationLevel = int8(isolation)
		dial(t, p.Addr).ask(req)
		var got []int64
		e := lastEvent(p)
		for _, item := range e.Items {
			if item.Digest != "" {
				got = append(got, item.Offset)
			}
		}
		if e.Count != len(want) || !slices.Equal(got, want) {
			t.Errorf("isolation %d delivers %d, at %v", isolation, e.Count, got)
		}
	}
}

// assignments lists how many partitions each of a member's Assignment events has, as "request 2".
func assignments(p *relaytest.Proxy, member string) (got []string) {
	for _, e := range p.Events() {
		if e.Assignment && e.Member == member {
			got = append(got, fmt.Sprint(e.Side, " ", len(e.Items)))
		}
	}
	return got
}

func TestAMemberGivesUpAPartitionInEachGroupProtocol(t *testing.T) {
	for name, c := range map[string]struct {
		opt  kgo.Opt
		want []string // in this order, among its others
	}{
		"eager":       {kgo.Balancers(kgo.StickyBalancer()), []string{"reply 2", "request 0", "reply 1"}},
		"cooperative": {kgo.Balancers(kgo.CooperativeStickyBalancer()), []string{"reply 2", "request 2", "reply 1", "request 1"}},
		"KIP-848":     {kgo.ServerSideBalancer(), []string{"reply 2", "request 2", "reply 1", "request 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, 0, func(e *wire.Event) {
				if e.Native == "ConsumerGroupHeartbeat" && e.Can.Has(wire.CanChange) {
					e.Action = wire.Action{Verb: wire.Change, Edit: wire.Edit{Field: "heartbeat_interval_ms", Value: "50"}}
				}
			})
			opts := []kgo.Opt{c.opt, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("orders"), kgo.HeartbeatInterval(50 * time.Millisecond)}
			newClient(t, p.Addr, opts...)
			first := p.Await(func(e *wire.Event) bool { return e.Op == wire.Poll && e.Member != "" && len(e.Items) == 2 }).Member
			p.Await(func(e *wire.Event) bool { return e.Op == wire.Subscribe && e.Timeout == 45*time.Second })
			newClient(t, p.Addr, opts...)
			p.Await(func(e *wire.Event) bool { return e.Assignment && e.Member != first && len(e.Items) == 1 && e.Epoch > 1 })
			// They share a client id, so a Fetch can no longer be traced to one of them.
			p.Await(func(e *wire.Event) bool { return e.Op == wire.Poll && e.Group == "g" && e.Member == "" })
			p.Await(func(e *wire.Event) bool { return e.Assignment && e.Member == first && len(e.Items) == 1 })
			got, want := assignments(p, first), c.want
			for _, step := range got {
				if len(want) > 0 && step == want[0] {
					want = want[1:]
				}
			}
			if len(want) > 0 {
				t.Errorf("got %q, want %q among them", got, c.want)
			}
		})
	}
}

func TestATopicIsMadeOnlyForAClientThatNeedsIt(t *testing.T) {
	client := dial(t, start(t, 0, nil).Addr)
	exists := func(allow bool, topics ...string) bool {
		req := &kmsg.MetadataRequest{Version: 9, AllowAutoTopicCreation: allow}
		for _, topic := range topics {
			req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
		}
		return client.ask(req).(*kmsg.MetadataResponse).Topics[0].ErrorCode == 0
	}
	if first, second := exists(false, "looked-at"), exists(false, "looked-at"); first || second || !exists(true, "allowed") {
		t.Error("the request's flag was not honoured")
	}
	if time.Sleep(waitingTime); !exists(false, "looked-at") {
		t.Error("a client that keeps asking did not get its topic")
	}
	client.ask(&kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
	if !exists(false, "subscribed") {
		t.Error("a consumer with nothing to read did not get its topic")
	}
	for range 2 * waitingAsks {
		if time.Sleep(waitingTime / waitingAsks); exists(false, "repartition", "subscribed") {
			t.Fatal("a topic was made while its group could still make it")
		}
	}
}
