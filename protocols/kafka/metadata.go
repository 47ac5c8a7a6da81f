package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// wholeTopic is the partition index that means the whole topic.
const wholeTopic = -1

const noLeader = -1

// metadataPart names a topic, or one of its partitions, by the topic's name if there is one.
func metadataPart(name *string, id [16]byte, index int32) shape.Partition {
	if name == nil {
		return shape.Partition{ID: id, Index: index}
	}
	return shape.Partition{Topic: *name, Index: index}
}

func (c *connection) describeMetadata(x *exchange, req *kmsg.MetadataRequest) {
	x.listsAll = len(req.Topics) == 0
	for _, t := range req.Topics {
		p := metadataPart(t.Topic, t.TopicID, wholeTopic)
		x.addTopic(p, c.topicOf(p))
	}
}

// describeTopics lists each topic of a Metadata response, followed by its partitions.
func (c *connection) describeTopics(e *wire.Event, x *exchange, resp *kmsg.MetadataResponse) {
	e.Refusal, e.Code = refusalOf(resp.ErrorCode)
	x.items, x.parts, x.index = x.items[:0], x.parts[:0], nil
	x.refusable = len(resp.Topics) > 0
	for _, t := range resp.Topics {
		p := metadataPart(t.Topic, t.TopicID, wholeTopic)
		name := c.topicOf(p)
		x.addTopic(p, name)
		setError(x.items[len(x.items)-1:], t.ErrorCode)
		for i := 0; i < len(t.Partitions) && !x.full(); i++ {
			p.Index = t.Partitions[i].Partition
			x.add(p, x.item(name, p.Index))
			setError(x.items[len(x.items)-1:], t.Partitions[i].ErrorCode)
		}
	}
}

// refuseTopics puts the error on the topics and partitions that it is for. The
// brokers stay in the response, as they do in a broker's own.
func (o *override) refuseTopics(resp *kmsg.MetadataResponse) {
	if o.code == kerr.RebootstrapRequired.Code && resp.Version >= 13 {
		resp.ErrorCode = o.code
		return
	}
	chosen := setOf(o.partitions)
	for i := range resp.Topics {
		t := &resp.Topics[i]
		if o.whole || chosen[metadataPart(t.Topic, t.TopicID, wholeTopic)] || chosen[metadataPart(nil, t.TopicID, wholeTopic)] {
			t.ErrorCode, t.Partitions = o.code, nil
			if !chosen[metadataPart(nil, t.TopicID, wholeTopic)] && t.Topic != nil {
				t.TopicID = [16]byte{} // a broker gives none for a topic that it was asked for by name
			}
		}
	}
	eachPartition(resp, chosen, func(p *kmsg.MetadataResponseTopicPartition) {
		if o.code == kerr.LeaderNotAvailable.Code || o.code == kerr.ListenerNotFound.Code {
			removeLeader(p)
		}
		p.ErrorCode = o.code
	})
	if o.listsAll && o.code == kerr.TopicAuthorizationFailed.Code { // a list of all topics leaves out the forbidden ones
		resp.Topics = slices.DeleteFunc(resp.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.ErrorCode == o.code })
	}
}

func eachPartition(resp *kmsg.MetadataResponse, chosen map[shape.Partition]bool, change func(*kmsg.MetadataResponseTopicPartition)) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			if chosen[metadataPart(t.Topic, t.TopicID, t.Partitions[i].Partition)] {
				change(&t.Partitions[i])
			}
		}
	}
}

// removeLeader shows a partition as a broker does when its last in-sync replica is down.
func removeLeader(p *kmsg.MetadataResponseTopicPartition) {
	if p.Leader != noLeader && !slices.Contains(p.OfflineReplicas, p.Leader) {
		p.ISR, p.OfflineReplicas = []int32{p.Leader}, append(p.OfflineReplicas, p.Leader)
	}
	p.Leader, p.ErrorCode = noLeader, kerr.LeaderNotAvailable.Code
}

func setOf(partitions []shape.Partition) map[shape.Partition]bool {
	set := make(map[shape.Partition]bool, len(partitions))
	for _, p := range partitions {
		set[p] = true
	}
	return set
}
