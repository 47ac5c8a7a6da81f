package kafka

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	local "github.com/skewproxy/skewproxy/internal/brokers/kafka"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

func refusal(code string) wire.Action { return wire.Action{Verb: wire.Refuse, Code: code} }

func edit(field, value string, items ...int) wire.Action {
	return wire.Action{Verb: wire.Change, Edit: wire.Edit{Field: field, Value: value}, Items: items}
}

func TestANamedCodeBecomesTheOneThatTheAPIHas(t *testing.T) {
	for _, c := range []struct {
		key     kmsg.Key
		version int16
		kind    groupKind
		code    string
		want    *kerr.Error
	}{
		{kmsg.Heartbeat, 4, classicGroup, "ILLEGAL_GENERATION", kerr.IllegalGeneration},
		{kmsg.Heartbeat, 4, classicGroup, "FENCED_MEMBER_EPOCH", kerr.IllegalGeneration},
		{kmsg.ConsumerGroupHeartbeat, 1, kip848Group, "ILLEGAL_GENERATION", kerr.FencedMemberEpoch},
		{kmsg.ConsumerGroupHeartbeat, 1, kip848Group, "REBALANCE_IN_PROGRESS", kerr.FencedMemberEpoch},
		{kmsg.ConsumerGroupHeartbeat, 1, kip848Group, "27", kerr.RebalanceInProgress},
		{kmsg.OffsetCommit, 9, classicGroup, "REBALANCE_IN_PROGRESS", kerr.RebalanceInProgress},
		{kmsg.OffsetCommit, 9, kip848Group, "REBALANCE_IN_PROGRESS", kerr.StaleMemberEpoch},
		{kmsg.TxnOffsetCommit, 5, kip848Group, "REBALANCE_IN_PROGRESS", kerr.IllegalGeneration},
		{kmsg.EndTxn, 1, classicGroup, "PRODUCER_FENCED", kerr.InvalidProducerEpoch},
		{kmsg.EndTxn, 5, classicGroup, "PRODUCER_FENCED", kerr.ProducerFenced},
		{kmsg.Produce, 12, classicGroup, "PRODUCER_FENCED", kerr.InvalidProducerEpoch},
		{kmsg.Produce, 3, classicGroup, "KAFKA_STORAGE_ERROR", kerr.NotLeaderForPartition},
	} {
		x := &exchange{api: findAPI(c.key.Int16(), c.version), groupKind: c.kind, member: "m", txn: "t"}
		if got := codeFor(new(refusal(c.code)), x); got != c.want.Code {
			t.Errorf("%s on %s v%d is %v, want %v", c.code, x.api.name, c.version, kerr.ErrorForCode(got), c.want)
		}
	}
}

func TestAMemberThatIsToldItIsUnknownIsRemoved(t *testing.T) {
	for _, side := range []wire.Side{wire.Request, wire.Reply} {
		p := start(t, 0, once(t, wire.Heartbeat, side, refusal("UNKNOWN_MEMBER_ID")))
		client := dial(t, p.Addr)
		subscription := new(kmsg.ConsumerMemberMetadata).AppendTo(nil)
		joined := client.ask(&kmsg.JoinGroupRequest{
			Group: "g", SessionTimeoutMillis: 45_000, ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription}},
		}).(*kmsg.JoinGroupResponse)
		for _, forged := range []bool{true, false} {
			resp := client.ask(&kmsg.HeartbeatRequest{Group: "g", MemberID: joined.MemberID, Generation: joined.Generation})
			if e := lastEvent(p); resp.(*kmsg.HeartbeatResponse).ErrorCode != kerr.UnknownMemberID.Code || e.Forged != forged || !e.Assignment {
				t.Errorf("refused on the %s: got %+v", side, e)
			}
		}
	}
}

func TestAKIP848MemberThatIsToldItIsUnknownIsRemoved(t *testing.T) {
	client := dial(t, start(t, 0, once(t, wire.Heartbeat, wire.Request, refusal("UNKNOWN_MEMBER_ID"))).Addr)
	req := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "g", MemberID: "m", RebalanceTimeoutMillis: 1000, SubscribedTopicNames: []string{"orders"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	req.MemberEpoch = client.ask(req).(*kmsg.ConsumerGroupHeartbeatResponse).MemberEpoch
	for range 2 {
		if got := client.ask(req).(*kmsg.ConsumerGroupHeartbeatResponse).ErrorCode; got != kerr.UnknownMemberID.Code {
			t.Errorf("got %v", kerr.ErrorForCode(got))
		}
	}
}

func TestAProducerThatIsToldItIsFencedIsFenced(t *testing.T) {
	p := start(t, 0, once(t, wire.Publish, wire.Request, refusal("PRODUCER_FENCED")))
	client := dial(t, p.Addr)
	id := client.ask(&kmsg.InitProducerIDRequest{TransactionalID: new("t"), TransactionTimeoutMillis: 1000}).(*kmsg.InitProducerIDResponse)
	batch := produce(-1)
	batch.TransactionID = new("t")
	client.ask(batch)
	client.ask(&kmsg.EndTxnRequest{Version: 3, TransactionalID: "t", ProducerID: id.ProducerID, ProducerEpoch: id.ProducerEpoch, Commit: true})
	if e := lastEvent(p); e.Refusal != wire.Conflict || e.Forged {
		t.Errorf("the commit got %+v", e)
	}
}

func TestAnOffsetFetchErrorStandsWhereABrokerPutsIt(t *testing.T) {
	for _, c := range []struct {
		version int16
		code    *kerr.Error
		places  int // 1 for the group, or 2 for its partitions
	}{{1, kerr.NotCoordinator, 2}, {7, kerr.NotCoordinator, 1}, {8, kerr.NotCoordinator, 1}, {7, kerr.UnstableOffsetCommit, 2}, {8, kerr.UnstableOffsetCommit, 2}} {
		client := dial(t, start(t, 0, once(t, wire.List, wire.Request, refusal(c.code.Message))).Addr)
		client.ask(&kmsg.OffsetCommitRequest{Version: 5, Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: "orders", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: 1}}},
		}})
		resp := client.ask(&kmsg.OffsetFetchRequest{
			Version: c.version, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{0, 1}}},
			Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g", MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "orders", Partitions: []int32{0, 1}}}}},
		})
		places := 0
		for n := range shape.Nodes(resp) {
			if shape.Get[int16](n, "ErrorCode") == c.code.Code {
				places++
			}
		}
		if places != c.places {
			t.Errorf("%s in v%d: got %+v", c.code.Message, c.version, resp)
		}
	}
}

// metadataAfter returns what a client is shown of a cluster of two nodes, after an action on the reply.
func metadataAfter(t *testing.T, action wire.Action) *kmsg.MetadataResponse {
	p := relaytest.Start(t, Protocol, startCluster(t, local.Options{Nodes: 2}, 0), once(t, wire.List, wire.Reply, action))
	return dial(t, p.Addr).ask(&kmsg.MetadataRequest{Version: 13, Topics: []kmsg.MetadataRequestTopic{{Topic: new("orders")}}}).(*kmsg.MetadataResponse)
}

func TestOnePartitionLosesItsLeader(t *testing.T) {
	const lastItem = 2 // after the topic and its other partition
	for _, action := range []wire.Action{{Verb: wire.Refuse, Items: []int{lastItem}}, edit("leader_id", "-1", lastItem), edit("brokers", "0")} {
		topic := metadataAfter(t, action).Topics[0]
		var leaderless []int16
		for _, p := range topic.Partitions {
			if p.Leader == -1 {
				leaderless = append(leaderless, p.ErrorCode)
			}
		}
		if topic.ErrorCode != 0 || len(topic.Partitions) != 2 || !slices.Equal(leaderless, []int16{kerr.LeaderNotAvailable.Code}) {
			t.Errorf("after %+v: %+v", action, topic)
		}
	}
}

func TestEditsOfTheBrokersAndTheTopLevel(t *testing.T) {
	if got := metadataAfter(t, edit("brokers", "none")); len(got.Brokers) != 0 || got.ControllerID != -1 {
		t.Errorf("with no brokers: %+v", got)
	}
	gone := metadataAfter(t, edit("brokers", "0, 1, 7")).Brokers[2]
	if conn, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(gone.Port)))); err == nil {
		newPeer(t, conn, nil).isClosed()
	}
	if gone.NodeID != 7 || gone.Host != "127.0.0.1" {
		t.Errorf("the broker that has gone is %+v", gone)
	}
	resp := dial(t, start(t, 2, once(t, wire.Poll, wire.Reply, edit("error_code", "UNKNOWN_SERVER_ERROR"))).Addr).ask(fetch(0, 0))
	if got := resp.(*kmsg.FetchResponse); got.ErrorCode != -1 || len(got.Topics) != 0 {
		t.Errorf("with an error at the top: %+v", got)
	}
}

func TestAnEditThatCannotBeMadeIsNotHidden(t *testing.T) {
	p := start(t, 0, once(t, wire.List, wire.Reply, edit("leader_epoch", "0")))
	dial(t, p.Addr).ask(&kmsg.MetadataRequest{Version: 4})
	p.Await(func(e *wire.Event) bool {
		return e.Kind == wire.Blind && strings.Contains(e.Note, "v4 has no field leader_epoch")
	})
}

func TestASessionEndsAtItsEditedLifetime(t *testing.T) {
	p, client, broker := between(t, once(t, wire.Auth, wire.Reply, edit(sessionLifetime, "1")))
	resp := exchangeWith(client, broker, &kmsg.SASLAuthenticateRequest{Version: 1}, &kmsg.SASLAuthenticateResponse{SessionLifetimeMillis: 60_000})
	events := p.Events()
	truth, shown := events[len(events)-2], events[len(events)-1]
	if resp.(*kmsg.SASLAuthenticateResponse).SessionLifetimeMillis != 1 || (truth.Expires-truth.At).Round(time.Minute) != time.Minute || !shown.Forged || shown.Expires >= time.Minute {
		t.Errorf("got %+v and then %+v", truth, shown)
	}
	time.Sleep(2 * time.Millisecond)
	client.write(requestFrame(produce(-1), 2))
	client.isClosed()
	broker.isClosed()
}

func TestEditsAndMatchesAreChecked(t *testing.T) {
	metadata := []string{"metadata"}
	for want, err := range map[string]error{
		`did you mean "leader_id"`:     checkEdit(metadata, wire.Edit{Field: "leaderid", Value: "-1"}),
		"write match.native: Metadata": checkEdit(nil, wire.Edit{Field: "leader_id", Value: "-1"}),
		"not a whole number":           checkEdit(metadata, wire.Edit{Field: "leader_id", Value: "-2"}),
		"not a list of node ids":       checkEdit(metadata, wire.Edit{Field: "brokers", Value: "a"}),
		"instead of remove":            checkEdit(metadata, wire.Edit{Field: "brokers", Remove: true}),
		"side: reply":                  checkMatch(metadata, wire.Request, "", "1"),
		"could never match":            checkMatch([]string{"Heartbeat", "EndTxn"}, wire.Request, "orders", ""),
		"write its number":             checkMatch(nil, 0, "", "first"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	check(t, checkEdit(metadata, wire.Edit{Field: "leader_id", Value: "null"}))
	check(t, checkMatch(metadata, wire.Reply, "orders", "1"))
	check(t, checkMatch([]string{"Heartbeat", "OffsetFetch"}, wire.Request, "orders", "*"))
}

func TestTheStandInForARequestKeepsTheClientsName(t *testing.T) {
	_, client, broker := between(t, once(t, wire.Publish, wire.Request, refusal("")))
	greeting := &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "app", ClientSoftwareVersion: "1"}
	exchangeWith(client, broker, greeting, new(kmsg.ApiVersionsResponse))
	client.write(requestFrame(produce(-1), 2))
	if got, want := broker.read(), requestFrame(greeting, 2); !slices.Equal(got, want) {
		t.Errorf("the broker got %q, want %q", got, want)
	}
}

func TestAHeldRequestOutlivesItsConnection(t *testing.T) {
	gate := make(chan struct{})
	p := start(t, 0, once(t, wire.Publish, wire.Request, wire.Action{Held: true, Outlives: true, Gate: gate}))
	client := dial(t, p.Addr)
	// The response to the Fetch finds the client gone.
	client.write(requestFrame(fetch(200, 0), 1), requestFrame(produce(-1), 2))
	p.Await(func(e *wire.Event) bool { return e.Op == wire.Publish })
	check(t, client.Conn.(*net.TCPConn).SetLinger(0))
	check(t, client.Close())
	p.Await(func(e *wire.Event) bool { return e.Is(wire.Poll, wire.Reply) })
	retry, ctx := newClient(t, p.Addr)
	check(t, retry.ProduceSync(ctx, kgo.StringRecord("retry")).FirstErr())
	close(gate)
	p.Await(func(e *wire.Event) bool {
		return e.Is(wire.Publish, wire.Reply) && e.Conn == 1 && e.Items[0].Offset == 1
	})
}

func TestATimeoutAfterTheAppendKeepsItsOffset(t *testing.T) {
	for side, want := range map[wire.Side]int64{wire.Request: -1, wire.Reply: 1} {
		resp := dial(t, start(t, 2, once(t, wire.Publish, side, refusal("REQUEST_TIMED_OUT"))).Addr).ask(produce(-1))
		if got := resp.(*kmsg.ProduceResponse).Topics[0].Partitions; len(got) != 2 || got[0].ErrorCode != 7 || got[0].BaseOffset != want {
			t.Errorf("refused on the %s: got %+v", side, got)
		}
	}
}

func TestAForbiddenTopicHasNoIDAndIsNotAmongAllTopics(t *testing.T) {
	forbid := refusal("TOPIC_AUTHORIZATION_FAILED")
	if got := metadataAfter(t, forbid).Topics[0]; got.ErrorCode != kerr.TopicAuthorizationFailed.Code || got.TopicID != [16]byte{} {
		t.Errorf("got %+v", got)
	}
	all := dial(t, start(t, 0, once(t, wire.List, wire.Reply, forbid)).Addr).ask(&kmsg.MetadataRequest{Version: 13})
	if got := all.(*kmsg.MetadataResponse).Topics; len(got) != 0 {
		t.Errorf("got %+v", got)
	}
}
