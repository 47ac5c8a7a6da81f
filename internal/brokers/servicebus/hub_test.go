package servicebus

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

const firstPartition = "hub/ConsumerGroups/$Default/Partitions/0"

func (b *bench) readFrom(start string) *amqp.Receiver {
	filter := amqp.NewSelectorFilter("amqp.annotation.x-opt-" + start)
	return must(b.session(nil).NewReceiver(b.ctx, firstPartition, &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{filter}, Credit: 10}))
}

func (b *bench) publish(to, body string) {
	b.ok(must(b.session(nil).NewSender(b.ctx, to, nil)).Send(b.ctx, amqp.NewMessage([]byte(body)), nil))
}

func TestReaderStartsWhereItAsks(t *testing.T) {
	b := start(t, Defaults(), brokers.Setup{Entity: "hub", Partitions: 2, Messages: 4})
	offset := must(b.readFrom("offset > '-1'").Receive(b.ctx, nil)).Annotations[eventOffset]
	filled := time.Now().UnixMilli()
	wants := map[*amqp.Receiver]string{
		b.readFrom("offset > '-1'"):                             "m1",
		b.readFrom(fmt.Sprintf("offset >= '%s'", offset)):       "m1",
		b.readFrom(fmt.Sprintf("offset > '%s'", offset)):        "m3",
		b.readFrom("offset > -1"):                               "m1", // these four as the .NET SDK writes them
		b.readFrom("sequence-number > 0"):                       "m3",
		b.readFrom("offset > @latest"):                          "new",
		b.readFrom(fmt.Sprint("enqueued-time > ", filled)):      "new",
		b.readFrom("sequence-number >= '1'"):                    "m3",
		b.readFrom("offset > '@latest'"):                        "new",
		b.readFrom(fmt.Sprintf("enqueued-time > '%d'", filled)): "new",
	}
	time.Sleep(2 * time.Millisecond)
	b.publish("hub/Partitions/0", "new")
	for r, want := range wants {
		if got := must(r.Receive(b.ctx, nil)).GetData(); string(got) != want {
			t.Errorf("%v began with %q, want %q", r.LinkSourceFilterValue("apache.org:selector-filter:string"), got, want)
		}
	}
}

func TestOwnerLevels(t *testing.T) {
	b := start(t, Defaults())
	attach := func(address string, properties map[string]any) (*amqp.Receiver, error) {
		return b.session(nil).NewReceiver(b.ctx, address, &amqp.ReceiverOptions{Properties: properties})
	}
	level := func(n int64) map[string]any { return map[string]any{"com.microsoft:epoch": n} }
	previous := must(attach(firstPartition, nil))
	for _, n := range []int64{1, 1, 2} {
		next := must(attach(firstPartition, level(n)))
		_, err := previous.Receive(b.ctx, nil)
		b.refused(err, server.Stolen)
		previous = next
	}
	for _, lower := range []map[string]any{level(1), nil} {
		_, err := attach(firstPartition, lower)
		b.refused(err, server.Stolen)
	}
	must(attach("hub/ConsumerGroups/other/Partitions/0", nil))
}

func TestHubAppearsOnFirstUseWithWhatWasSent(t *testing.T) {
	b := start(t, Defaults())
	b.publish("hub", "early")
	read := func(kind string) map[string]any {
		return b.request("$management", map[string]any{"operation": "READ", "name": "hub", "type": kind, "partition": "0"}).Value.(map[string]any)
	}
	if ids := read("com.microsoft:eventhub")["partition_ids"].([]string); !slices.Equal(ids, []string{"0", "1", "2", "3"}) {
		t.Errorf("partitions %q", ids)
	}
	if p := read("com.microsoft:partition"); p["last_enqueued_sequence_number"] != int64(0) || p["is_partition_empty"] != false {
		t.Errorf("partition %v", p)
	}
}
