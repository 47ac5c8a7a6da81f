package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
)

// Within a fetch session a request lists only what has changed, and an idle
// consumer's lists nothing. Faults and assertions need all that it asks for.

type sessionKey struct {
	target string
	id     int32
}

// fetchPosition is a partition that a Fetch asks for, and from where.
type fetchPosition struct {
	shape.Partition
	offset int64
}

// fetchPositions returns every partition that a Fetch asks for, and follows its session.
func (c *cluster) fetchPositions(req *kmsg.FetchRequest, target string) []fetchPosition {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := sessionKey{target, req.SessionID}
	all, open := c.sessions[key]
	if req.SessionEpoch <= 0 { // a full request, which ends the session that it names
		delete(c.sessions, key)
		all, open = nil, false
	}
	if len(req.Topics)+len(req.ForgottenTopics) > 0 {
		all = updateSession(all, req)
	}
	if open {
		c.sessions[key] = all
	}
	return all
}

// updateSession returns a fetch session's partitions after a request. It does not change old.
func updateSession(old []fetchPosition, req *kmsg.FetchRequest) (all []fetchPosition) {
	replaced := map[shape.Partition]bool{}
	for _, t := range req.ForgottenTopics {
		for _, index := range t.Partitions {
			replaced[shape.Partition{Topic: t.Topic, ID: t.TopicID, Index: index}] = true
		}
	}
	for _, t := range req.Topics {
		for i := range t.Partitions {
			p := shape.Partition{Topic: t.Topic, ID: t.TopicID, Index: t.Partitions[i].Partition}
			all = append(all, fetchPosition{p, t.Partitions[i].FetchOffset})
			if old != nil {
				replaced[p] = true
			}
		}
	}
	return append(all, slices.DeleteFunc(slices.Clone(old), func(w fetchPosition) bool { return replaced[w.Partition] })...)
}

func (c *cluster) openSession(key sessionKey, all []fetchPosition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	putBounded(c.sessions, key, all)
}
