package apache

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// cluster is three nodes of Apache Kafka behind `skewproxy serve`, with the means to put them in a state.
// Each subtest has its own connections, and its own name for its topic, group and transactional id.
type cluster struct {
	*harness.Server
	t     *testing.T
	name  string
	nodes [3]*conn
	topic [16]byte
}

func (c *cluster) connect() {
	seed := dial(c.t, c.Env["KAFKA_BOOTSTRAP_SERVERS"])
	for _, b := range seed.ask(c.t, kmsg.NewPtrMetadataRequest()).(*kmsg.MetadataResponse).Brokers {
		c.nodes[b.NodeID] = dial(c.t, fmt.Sprint(b.Host, ":", b.Port))
	}
}

// errorCodes lists the codes in a response that are not 0.
func errorCodes(resp kmsg.Response) (codes []string) {
	for path, value := range fields(resp) {
		if strings.HasSuffix(path, ".ErrorCode") && value != "0" {
			codes = append(codes, value)
		}
	}
	return codes
}

// until asks again and again, until the answer holds the code. With 0 it must hold no error.
func (c *cluster) until(code int16, node *conn, req kmsg.Request) (resp kmsg.Response) {
	c.t.Helper()
	c.Await(c.t, fmt.Sprintf("code %d in the answer to %s", code, kmsg.NameForKey(req.Key())), func() bool {
		resp = node.ask(c.t, req)
		codes := errorCodes(resp)
		return code == 0 && len(codes) == 0 || slices.Contains(codes, fmt.Sprint(code))
	})
	return resp
}

// makeTopic makes a topic with one partition, and waits until its leader, the first replica, serves it.
func (c *cluster) makeTopic(replicas []int32, configs ...string) {
	topic := kmsg.CreateTopicsRequestTopic{
		Topic: c.name, NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
	}
	for _, config := range configs {
		name, value, _ := strings.Cut(config, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	made := c.until(0, c.nodes[0], &kmsg.CreateTopicsRequest{TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{topic}})
	c.topic = made.(*kmsg.CreateTopicsResponse).Topics[0].TopicID
	for _, node := range c.nodes {
		c.until(0, node, c.metadata())
	}
	c.until(0, c.nodes[replicas[0]], c.produce(batch(1)))
}

// addStuckReplica gives the topic, which is on node 0 alone, a second replica that is never in sync.
func (c *cluster) addStuckReplica() {
	for range 4 {
		c.until(0, c.nodes[0], c.produce(batch(900_000)))
	}
	rate := "1"
	c.until(0, c.nodes[0], &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "0",
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "leader.replication.throttled.rate", Value: &rate}},
	}}})
	reassign := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	reassign.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: c.name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{0, 1}}},
	}}
	c.until(0, c.nodes[0], reassign)
}

func (c *cluster) forbidTopic() {
	c.until(0, c.nodes[0], &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: c.name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:*", Host: "*", Operation: kmsg.ACLOperationAll, PermissionType: kmsg.ACLPermissionTypeDeny,
	}}})
}

// The kinds of coordinator.
const groups, transactions, shares = 0, 1, 2

// coordinator returns the node that coordinates the subtest's group or transactions, and one that does not.
func (c *cluster) coordinator(kind int8) (right, wrong *conn) {
	found := c.until(0, c.nodes[0], &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKeys: []string{c.name}})
	id := found.(*kmsg.FindCoordinatorResponse).Coordinators[0].NodeID
	return c.nodes[id], c.nodes[(id+1)%3]
}

// member is a member of the subtest's group.
type member struct {
	node  *conn
	id    string
	epoch int32 // or the generation
}

// joinClassic joins the group, and does not sync.
func (c *cluster) joinClassic() member {
	node, _ := c.coordinator(groups)
	id := node.ask(c.t, c.join("")).(*kmsg.JoinGroupResponse).MemberID
	return member{node, id, c.until(0, node, c.join(id)).(*kmsg.JoinGroupResponse).Generation}
}

func (c *cluster) stableClassic() member {
	m, protocolType, protocol := c.joinClassic(), "consumer", "range"
	c.until(0, m.node, &kmsg.SyncGroupRequest{Group: c.name, Generation: m.epoch, MemberID: m.id, ProtocolType: &protocolType, Protocol: &protocol})
	return m
}

// joinKIP848 joins the group with the consumer protocol.
func (c *cluster) joinKIP848() member {
	node, _ := c.coordinator(groups)
	m := member{node: node, id: c.name + "-member"}
	req := c.consumerHeartbeat(m)
	req.RebalanceTimeoutMillis, req.SubscribedTopicNames, req.Topics = 60_000, []string{c.name}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	m.epoch = c.until(0, node, req).(*kmsg.ConsumerGroupHeartbeatResponse).MemberEpoch
	return m
}

// initProducer takes the transactional id, and returns the commit that its producer would send.
func (c *cluster) initProducer() (*conn, *kmsg.EndTxnRequest) {
	node, _ := c.coordinator(transactions)
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &c.name, 60_000
	p := c.until(0, node, req).(*kmsg.InitProducerIDResponse)
	return node, &kmsg.EndTxnRequest{TransactionalID: c.name, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Commit: true}
}

func (c *cluster) metadata() kmsg.Request {
	return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &c.name}}}
}

func (c *cluster) produce(records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: c.name, TopicID: c.topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}},
	}}}
}

func (c *cluster) fetch() kmsg.Request {
	partition, req := kmsg.NewFetchRequestTopicPartition(), kmsg.NewPtrFetchRequest()
	partition.PartitionMaxBytes = 1000
	req.Topics = []kmsg.FetchRequestTopic{{Topic: c.name, TopicID: c.topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return req
}

func (c *cluster) join(id string) kmsg.Request {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{c.name}}
	return &kmsg.JoinGroupRequest{
		Group: c.name, MemberID: id, SessionTimeoutMillis: 300_000, RebalanceTimeoutMillis: 300_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
}

func (c *cluster) heartbeat(m member) kmsg.Request {
	return &kmsg.HeartbeatRequest{Group: c.name, MemberID: m.id, Generation: m.epoch}
}

func (c *cluster) consumerHeartbeat(m member) *kmsg.ConsumerGroupHeartbeatRequest {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Group, req.MemberID, req.MemberEpoch = c.name, m.id, m.epoch
	return req
}

func (c *cluster) commit(m member) kmsg.Request {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.MemberID, req.Generation = c.name, m.id, m.epoch
	req.Topics = []kmsg.OffsetCommitRequestTopic{{
		Topic: c.name, TopicID: c.topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{kmsg.NewOffsetCommitRequestTopicPartition()},
	}}
	return req
}

func (c *cluster) fetchOffsets() kmsg.Request {
	group := kmsg.NewOffsetFetchRequestGroup()
	group.Group, group.Topics = c.name, []kmsg.OffsetFetchRequestGroupTopic{{Topic: c.name, TopicID: c.topic, Partitions: []int32{0}}}
	return &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{group}}
}
