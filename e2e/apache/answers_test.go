package apache

import (
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// answers are a forged answer, and the one that the broker gave when it had a reason.
type answers struct{ forged, genuine kmsg.Response }

// forge sends a sound request under the fault error. The connection must stay open.
func (c *cluster) forge(code *kerr.Error, side string, node *conn, req kmsg.Request) kmsg.Response {
	c.t.Helper()
	c.Call(c.t, "POST", "/v1/faults", fmt.Sprintf(`{"name": %q, "type": "error", "code": %q, "side": %q, "match": {"native": %q, "times": 1}}`,
		c.name, code.Message, side, kmsg.NameForKey(req.Key())))
	defer c.Call(c.t, "DELETE", "/v1/faults/"+c.name, "")
	defer node.ask(c.t, kmsg.NewPtrApiVersionsRequest())
	return node.ask(c.t, req)
}

// provoke sends a request until the broker refuses it with the code. The connection must stay open.
func (c *cluster) provoke(code *kerr.Error, node *conn, req kmsg.Request) kmsg.Response {
	c.t.Helper()
	defer node.ask(c.t, kmsg.NewPtrApiVersionsRequest())
	return c.until(code.Code, node, req)
}

// elsewhere compares a forged refusal by the right node with the real one by a wrong node.
func (c *cluster) elsewhere(code *kerr.Error, right, wrong *conn, req kmsg.Request) answers {
	return answers{c.forge(code, "request", right, req), c.provoke(code, wrong, req)}
}

var alone, everywhere = []int32{0}, []int32{0, 1, 2}

var refusals = map[string]func(*cluster) answers{
	"produce-not-leader": func(c *cluster) answers {
		c.makeTopic(alone)
		return c.elsewhere(kerr.NotLeaderForPartition, c.nodes[0], c.nodes[1], c.produce(batch(1)))
	},
	"produce-not-enough-replicas": func(c *cluster) answers {
		c.makeTopic(alone, "leader.replication.throttled.replicas=*")
		forged := c.forge(kerr.NotEnoughReplicas, "request", c.nodes[0], c.produce(batch(1)))
		c.addStuckReplica()
		return answers{forged, c.provoke(kerr.NotEnoughReplicas, c.nodes[0], c.produce(batch(1)))}
	},
	"produce-timed-out": func(c *cluster) answers {
		c.makeTopic(everywhere)
		impatient := c.produce(batch(1))
		impatient.TimeoutMillis = 0
		return answers{c.forge(kerr.RequestTimedOut, "reply", c.nodes[0], c.produce(batch(1))), c.provoke(kerr.RequestTimedOut, c.nodes[0], impatient)}
	},
	"produce-invalid-record": func(c *cluster) answers {
		c.makeTopic(alone)
		twoBatches := c.produce(append(batch(1), batch(1)...))
		return answers{c.forge(kerr.InvalidRecord, "request", c.nodes[0], c.produce(batch(1))), c.provoke(kerr.InvalidRecord, c.nodes[0], twoBatches)}
	},
	"fetch-not-leader": func(c *cluster) answers {
		c.makeTopic(alone)
		return c.elsewhere(kerr.NotLeaderForPartition, c.nodes[0], c.nodes[1], c.fetch())
	},
	"metadata-forbidden": func(c *cluster) answers {
		c.makeTopic(alone)
		forged := c.forge(kerr.TopicAuthorizationFailed, "request", c.nodes[0], c.metadata())
		c.forbidTopic()
		return answers{forged, c.provoke(kerr.TopicAuthorizationFailed, c.nodes[0], c.metadata())}
	},
	"metadata-unknown-topic": func(c *cluster) answers {
		c.makeTopic(alone)
		forged := c.forge(kerr.UnknownTopicOrPartition, "reply", c.nodes[0], c.metadata())
		c.until(0, c.nodes[0], &kmsg.DeleteTopicsRequest{TimeoutMillis: 30_000, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &c.name}}})
		return answers{forged, c.provoke(kerr.UnknownTopicOrPartition, c.nodes[0], c.metadata())}
	},
	// Only the share coordinator's topic is still to be made.
	"no-coordinator": func(c *cluster) answers {
		c.makeTopic(alone)
		key := c.name + ":" + base64.RawURLEncoding.EncodeToString(c.topic[:]) + ":0"
		return c.elsewhere(kerr.CoordinatorNotAvailable, c.nodes[0], c.nodes[0], &kmsg.FindCoordinatorRequest{CoordinatorType: shares, CoordinatorKeys: []string{key}})
	},
	"join-not-coordinator": func(c *cluster) answers {
		right, wrong := c.coordinator(groups)
		return c.elsewhere(kerr.NotCoordinator, right, wrong, c.join(""))
	},
	"offset-fetch-not-coordinator": func(c *cluster) answers {
		c.makeTopic(alone)
		right, wrong := c.coordinator(groups)
		return c.elsewhere(kerr.NotCoordinator, right, wrong, c.fetchOffsets())
	},
	"heartbeat-rebalancing": func(c *cluster) answers {
		m := c.stableClassic()
		forged := c.forge(kerr.RebalanceInProgress, "request", m.node, c.heartbeat(m))
		rival := dial(c.t, m.node.RemoteAddr().String())
		rival.send(c.t, c.join(rival.ask(c.t, c.join("")).(*kmsg.JoinGroupResponse).MemberID))
		return answers{forged, c.provoke(kerr.RebalanceInProgress, m.node, c.heartbeat(m))}
	},
	// In the next three the fault makes its own reason, so the broker refuses the same request.
	"heartbeat-unknown-member": func(c *cluster) answers {
		m := c.stableClassic()
		return c.elsewhere(kerr.UnknownMemberID, m.node, m.node, c.heartbeat(m))
	},
	"commit-unknown-member": func(c *cluster) answers {
		c.makeTopic(alone)
		m := c.stableClassic()
		return c.elsewhere(kerr.UnknownMemberID, m.node, m.node, c.commit(m))
	},
	"end-txn-fenced": func(c *cluster) answers {
		node, commit := c.initProducer()
		return c.elsewhere(kerr.ProducerFenced, node, node, commit)
	},
	"commit-rebalancing": func(c *cluster) answers {
		c.makeTopic(alone)
		m := c.joinClassic()
		return c.elsewhere(kerr.RebalanceInProgress, m.node, m.node, c.commit(m))
	},
	"commit-old-generation": func(c *cluster) answers {
		c.makeTopic(alone)
		m := c.stableClassic()
		forged := c.forge(kerr.IllegalGeneration, "request", m.node, c.commit(m))
		m.epoch--
		return answers{forged, c.provoke(kerr.IllegalGeneration, m.node, c.commit(m))}
	},
	"commit-not-coordinator": func(c *cluster) answers {
		c.makeTopic(alone)
		m := c.stableClassic()
		_, wrong := c.coordinator(groups)
		return c.elsewhere(kerr.NotCoordinator, m.node, wrong, c.commit(m))
	},
	"kip848-heartbeat-fenced": func(c *cluster) answers {
		m := c.joinKIP848()
		forged := c.forge(kerr.RebalanceInProgress, "request", m.node, c.consumerHeartbeat(m))
		m = c.joinKIP848()
		m.epoch += 5
		return answers{forged, c.provoke(kerr.FencedMemberEpoch, m.node, c.consumerHeartbeat(m))}
	},
	"kip848-unknown-member": func(c *cluster) answers {
		m := c.joinKIP848()
		return c.elsewhere(kerr.UnknownMemberID, m.node, m.node, c.consumerHeartbeat(m))
	},
	"kip848-commit-stale": func(c *cluster) answers {
		c.makeTopic(alone)
		m := c.joinKIP848()
		forged := c.forge(kerr.IllegalGeneration, "request", m.node, c.commit(m))
		m.epoch += 5
		return answers{forged, c.provoke(kerr.StaleMemberEpoch, m.node, c.commit(m))}
	},
	"end-txn-not-coordinator": func(c *cluster) answers {
		node, commit := c.initProducer()
		_, wrong := c.coordinator(transactions)
		return c.elsewhere(kerr.NotCoordinator, node, wrong, commit)
	},
}

// optional matches the words of an error, the controller, which KRaft draws at random for each
// answer, and the hint at the real leader, which a broker gives only if it knows one.
var optional = regexp.MustCompile(`\.ErrorMessage$|^\.ControllerID$|\.CurrentLeader\.|^\.Brokers\[`)

func mayDiffer(refusal, path, forged, genuine string) bool {
	switch {
	case strings.HasSuffix(path, ".BaseOffset"): // they are two different batches, so it is enough that both were stored
		return forged != "-1" && genuine != "-1"
	case strings.HasSuffix(path, ".LogStartOffset"): // the proxy can't know it for a batch that it keeps from the broker
		return refusal == "produce-not-enough-replicas"
	}
	return optional.MatchString(path)
}

// It runs before the parallel tests, so that its three nodes start within the harness's patience.
func TestForgedErrorsAreTheBrokersOwn(t *testing.T) {
	harness.ApacheKafka(t)
	server := harness.Serve(t, harness.File(t, "three.yaml", `
proxies:
  kafka:
    protocol: kafka
    broker:
      type: apache
      nodes: 3
      properties: {authorizer.class.name: org.apache.kafka.metadata.authorizer.StandardAuthorizer, allow.everyone.if.no.acl.found: true}
`))
	for _, name := range slices.Sorted(maps.Keys(refusals)) {
		t.Run(name, func(t *testing.T) {
			c := &cluster{Server: server, t: t, name: name}
			c.connect()
			got := refusals[name](c)
			forged, genuine := fields(got.forged), fields(got.genuine)
			paths := slices.Concat(slices.Collect(maps.Keys(forged)), slices.Collect(maps.Keys(genuine)))
			slices.Sort(paths)
			for _, path := range slices.Compact(paths) {
				if forged[path] != genuine[path] && !mayDiffer(name, path, forged[path], genuine[path]) {
					t.Errorf("%s is %q in the forged answer, and %q in the broker's", path, forged[path], genuine[path])
				}
			}
		})
	}
}
