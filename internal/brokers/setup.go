package brokers

import (
	"context"
	"strconv"
)

// Setup is an entity to make before the clients start.
type Setup struct {
	Proxy      string `yaml:"proxy" doc:"The proxy whose broker gets the entity. Left out, every local broker does."`
	Entity     string `yaml:"entity" doc:"The queue, topic, hub or container. Left out, skewproxy."`
	Messages   int    `yaml:"messages" doc:"How many messages to put in it. Their bodies are m1, m2 and so on, unless body says otherwise."`
	Partitions int    `yaml:"partitions" doc:"How many partitions it has. This makes a Service Bus entity an event hub."`
	Session    string `yaml:"session" doc:"The session or message group that the messages belong to."`
	Content
	Topology

	// Compose returns the message at an index. When it is nil, the ids are m1, m2 and so on.
	Compose func(i int) Message
	// Produce, if set, puts the messages in, in place of the broker's own Feed.
	Produce func(ctx context.Context, entity string, messages []Message) error
	// Late leaves the entity to the client. Nothing is made, and each entity that a
	// client polls gets the messages then. Entity is a pattern for those entities.
	Late bool
	// Groups are consumer groups that have run before, and so have an offset to go
	// back to. It applies to a broker that is a GroupKeeper.
	Groups []string
}

// GroupKeeper is a broker that keeps its consumer groups' offsets.
type GroupKeeper interface {
	// CommitStart commits the first offset of each of a topic's partitions for a group.
	CommitStart(ctx context.Context, topic, group string) error
}

// Message is a message to put in a broker.
type Message struct {
	// ID is unique in its entity. It is the message id, where a broker has those.
	ID   string
	Body []byte
	// Key is a record's key, or a partition key. It is empty for none.
	Key string
	// Headers are record headers, application properties or message attributes.
	// The name content-type sets the content type, where a broker has one.
	Headers map[string]string
	// Partition is the partition, session or message group, or empty for any.
	Partition string
}

// Message returns the setup's message at index i.
func (s Setup) Message(i int) Message {
	m := s.WithID(string(Body(i)))
	if s.Compose != nil {
		m = s.Compose(i)
	}
	m.Partition = s.Session
	return m
}

// Body returns the default body of the message at index i.
func Body(i int) []byte { return []byte("m" + strconv.Itoa(i+1)) }
