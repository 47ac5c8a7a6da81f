package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, partitions int) *Topics {
	fake, err := kfake.NewCluster(kfake.NumBrokers(2))
	check(t, err)
	t.Cleanup(fake.Close)
	return &Topics{Seeds: fake.ListenAddrs(), Partitions: partitions}
}

func client(t *testing.T, topics *Topics, opts ...kgo.Opt) *kgo.Client {
	c, err := topics.connect(append(opts, kgo.DefaultProduceTopic("orders"))...)
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

func holds(t *testing.T, topics *Topics, want ...string) {
	t.Helper()
	var got []string
	check(t, topics.Audit(t.Context(), "orders", func(s brokers.Stored) {
		got = append(got, fmt.Sprintf("%s@%d %s=%s", s.Partition, s.Offset, s.Key, s.Body))
	}))
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the topic holds %q, want %q", got, want)
	}
}

func TestFeedMakesTheTopicAndDealsInTurn(t *testing.T) {
	topics := start(t, 2)
	holds(t, topics)
	check(t, topics.Feed(t.Context(), "orders", []brokers.Message{{Body: []byte("a"), Key: "k"}}))
	check(t, topics.Feed(t.Context(), "orders", []brokers.Message{{Body: []byte("b")}, {Partition: "1"}}))
	holds(t, topics, "0@0 k=a", "1@0 =b", "1@1 =")
	if err := topics.Feed(t.Context(), "orders", []brokers.Message{{Partition: "2"}}); err == nil || !strings.Contains(err.Error(), "0 to 1") {
		t.Errorf("a partition that is not there gave %v", err)
	}
}

func TestFillKeepsKeysAndHeaders(t *testing.T) {
	topics := start(t, 3)
	check(t, topics.Fill(t.Context(), brokers.Setup{Entity: "orders", Partitions: 1, Messages: 2, Compose: func(i int) brokers.Message {
		return brokers.Message{Body: brokers.Body(i), Key: "k", Headers: map[string]string{"type": "order"}}
	}}))
	holds(t, topics, "0@0 k=m1", "0@1 k=m2")
	headers := client(t, topics, kgo.ConsumeTopics("orders")).PollFetches(t.Context()).Records()[0].Headers
	if len(headers) != 1 || headers[0].Key != "type" || string(headers[0].Value) != "order" {
		t.Errorf("the headers are %v", headers)
	}
}

func TestAuditGivesOnlyWhatIsCommitted(t *testing.T) {
	topics := start(t, 1)
	check(t, topics.EnsureTopic(t.Context(), "orders"))
	send := func(c *kgo.Client, value string) {
		check(t, c.BeginTransaction())
		check(t, c.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
	}
	stuck, sound := client(t, topics, kgo.TransactionalID("stuck")), client(t, topics, kgo.TransactionalID("sound"))
	send(stuck, "open")
	send(sound, "aborted")
	check(t, sound.EndTransaction(t.Context(), kgo.TryAbort))
	send(sound, "committed")
	check(t, sound.EndTransaction(t.Context(), kgo.TryCommit))
	holds(t, topics, "0@3 =committed")
}

func TestATopicWithDeletedRecordsHasNoAudit(t *testing.T) {
	topics := start(t, 1)
	check(t, topics.Feed(t.Context(), "orders", []brokers.Message{{Body: []byte("a")}, {Body: []byte("b")}}))
	purge := kmsg.NewPtrDeleteRecordsRequest()
	purge.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: "orders", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}}}
	_, err := purge.RequestWith(t.Context(), client(t, topics))
	check(t, err)
	if err := topics.Audit(t.Context(), "orders", func(brokers.Stored) {}); !errors.Is(err, brokers.ErrNoAudit) {
		t.Errorf("the audit gave %v", err)
	}
}
