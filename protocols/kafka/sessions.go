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

// wanted is a partition that a Fetch asks for, and from where.
type wanted struct {
	shape.Partition
	offset int64
}

// wantedBy returns every partition that a Fetch asks for, and follows its session.
func (c *cluster) wantedBy(req *kmsg.FetchRequest, target string) []wanted {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := sessionKey{target, req.SessionID}
	all, open := c.sessions[key]
	if req.SessionEpoch <= 0 { // a full request, which ends the session that it names
		delete(c.sessions, key)
		all, open = nil, false
	}
	if len(req.Topics)+len(req.ForgottenTopics) > 0 {
		all = amend(all, req)
	}
	if open {
		c.sessions[key] = all
	}
	return all
}

// amend returns what a session wants after a request. It leaves old as it was.
func amend(old []wanted, req *kmsg.FetchRequest) (all []wanted) {
	replaced := map[shape.Partition]bool{}
	for _, t := range req.ForgottenTopics {
		for _, index := range t.Partitions {
			replaced[shape.Partition{Topic: t.Topic, ID: t.TopicID, Index: index}] = true
		}
	}
	for _, t := range req.Topics {
		for i := range t.Partitions {
			p := shape.Partition{Topic: t.Topic, ID: t.TopicID, Index: t.Partitions[i].Partition}
			if all = append(all, wanted{p, t.Partitions[i].FetchOffset}); old != nil {
				replaced[p] = true
			}
		}
	}
	return append(all, slices.DeleteFunc(slices.Clone(old), func(w wanted) bool { return replaced[w.Partition] })...)
}

func (c *cluster) openSession(key sessionKey, all []wanted) {
	c.mu.Lock()
	defer c.mu.Unlock()
	remember(c.sessions, key, all)
}
