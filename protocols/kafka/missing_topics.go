package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A service's topics exist in production, but a local broker starts with none. The broker
// creates a topic when a Metadata request allows that, and many clients never allow it. So the
// relay creates a topic when a client depends on it: it is the scenario's topic, the client is
// joining a group and none of its topics exist, or the client keeps asking. Any other client
// is told that the topic does not exist, since it may only be checking, or may create the
// topic itself.

// topicCreator is a local broker that can make a topic.
type topicCreator interface {
	EnsureTopic(ctx context.Context, topic string) error
}

// A client is waiting for a topic when it asks again after this many refusals and this long.
const (
	waitingAsks = 2
	waitingTime = 400 * time.Millisecond
)

type missingKey struct{ clientID, topic string }

// missingTopic counts the times that one client id was told that a topic does not exist.
type missingTopic struct {
	times int
	since time.Duration
}

// createNeededTopics runs before a Metadata request goes to a local broker.
func (c *connection) createNeededTopics(ctx context.Context, x *exchange, req *kmsg.MetadataRequest) {
	if c.topicCreator == nil || req.AllowAutoTopicCreation || req.Version < 4 {
		return
	}
	for _, topic := range c.neededTopics(x.clientID, req) {
		if err := c.topicCreator.EnsureTopic(ctx, topic); err != nil && ctx.Err() == nil {
			c.hop.Log().Warn().Msg(err.Error())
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
			putBounded(c.topics, t.TopicID, *t.Topic)
		}
		switch key := (missingKey{clientID, *t.Topic}); {
		case c.topicCreator == nil:
		case t.ErrorCode == kerr.UnknownTopicOrPartition.Code:
			told, again := c.missing[key]
			told.times++
			if !again {
				told.since = c.hop.Now()
			}
			putBounded(c.missing, key, told)
		default: // it stays here when a client deletes it, so that it is not made again
			putBounded(c.existing, *t.Topic, true)
		}
	}
}
