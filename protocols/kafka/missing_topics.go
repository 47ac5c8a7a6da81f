package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A service's topics exist in production, and a local broker starts with none. The
// broker makes a topic for a Metadata request that allows it. Many clients never
// allow it, so the relay has a topic made for a client that depends on it. A
// client that only looks, or that makes its own topics as its group forms, is
// told that the topic does not exist.

// topicMaker is a local broker that can make a topic.
type topicMaker interface {
	EnsureTopic(ctx context.Context, topic string) error
}

// A client is waiting for a topic when it asks again after this many refusals and this long.
const (
	waitingAsks = 2
	waitingTime = 400 * time.Millisecond
)

type missingKey struct{ clientID, topic string }

// missing counts the times that one client id was told that a topic does not exist.
type missing struct {
	times int
	since time.Duration
}

// makeNeededTopics runs before a Metadata request goes to a local broker.
func (l *link) makeNeededTopics(ctx context.Context, x *exchange, req *kmsg.MetadataRequest) {
	if l.maker == nil || req.AllowAutoTopicCreation || req.Version < 4 {
		return
	}
	for _, topic := range l.neededTopics(x.clientID, req) {
		if err := l.maker.EnsureTopic(ctx, topic); err != nil && ctx.Err() == nil {
			l.hop.Log().Warn().Msg(err.Error())
		}
	}
}

func (c *cluster) neededTopics(clientID string, req *kmsg.MetadataRequest) (needed []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	joining := c.clients[clientID].joining
	someExist := slices.ContainsFunc(req.Topics, func(t kmsg.MetadataRequestTopic) bool { return t.Topic == nil || c.existing[*t.Topic] })
	for _, t := range req.Topics {
		if t.Topic == nil || c.existing[*t.Topic] {
			continue
		}
		told := c.missing[missingKey{clientID, *t.Topic}]
		waiting := told.times >= waitingAsks && c.hop.Now()-told.since >= waitingTime
		if *t.Topic == c.hop.Entity() || joining && !someExist || !joining && waiting {
			needed = append(needed, *t.Topic)
		}
	}
	return needed
}

// learnTopics notes the IDs of a response's topics, and which of them exist.
func (c *cluster) learnTopics(clientID string, resp *kmsg.MetadataResponse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range resp.Topics {
		if t.Topic == nil {
			continue
		}
		if t.TopicID != [16]byte{} {
			remember(c.topics, t.TopicID, *t.Topic)
		}
		switch key := (missingKey{clientID, *t.Topic}); {
		case c.maker == nil:
		case t.ErrorCode == kerr.UnknownTopicOrPartition.Code:
			told, again := c.missing[key]
			if told.times++; !again {
				told.since = c.hop.Now()
			}
			remember(c.missing, key, told)
		default: // it stays here when a client deletes it, so that it is not made again
			remember(c.existing, *t.Topic, true)
		}
	}
}
