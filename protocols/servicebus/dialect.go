package servicebus

import (
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/amqprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// minUniqueIDLength is the length from which a message id is taken to be unique. A shorter
// one, such as a counter, may also be on a message that an earlier run left behind.
const minUniqueIDLength = 16

// dialect follows one client's locks, across its connections.
type dialect struct {
	hop          protocols.Hop
	lockDuration time.Duration // as declared, or 0
	remote       bool          // the broker's clock has to be learnt

	messages  *lru.Cache[[16]byte, lockedMessage] // by lock token
	sessions  *lru.Cache[sessionKey, string]      // each one's lock
	grants    *lru.Cache[string, grant]           // the latest on each entity
	published *lru.Cache[string, time.Duration]   // when, by the digest of the message id
}

// maxRemembered is how many entries each of a dialect's tables keeps.
const maxRemembered = 1 << 15

func newDialect(hop protocols.Hop, lock time.Duration, remote bool) *dialect {
	d := &dialect{hop: hop, lockDuration: lock, remote: remote}
	// Only a size below 1 is an error.
	d.messages, _ = lru.New[[16]byte, lockedMessage](maxRemembered)
	d.sessions, _ = lru.New[sessionKey, string](maxRemembered)
	d.grants, _ = lru.New[string, grant](maxRemembered)
	d.published, _ = lru.New[string, time.Duration](maxRemembered)
	return d
}

// lockedMessage is what a lock token stands for.
type lockedMessage struct{ message, session, lock string }

type sessionKey struct{ entity, id string }

// grant is a lock's end on the broker's clock, and when we saw it given.
type grant struct {
	until time.Time
	at    time.Duration
}

// recordGrant notes a lock that the broker granted between asked and now, and sets item's
// Until and Slack from its expiry.
func (d *dialect) recordGrant(entity string, item *wire.Item, until time.Time, asked time.Duration) {
	now := d.hop.Now()
	if d.remote && d.lockDuration > 0 {
		d.hop.Clock().Learn(until.Add(-d.lockDuration), asked, now)
	}
	d.grants.Add(entity, grant{until, now})
	item.Until, item.Slack = d.hop.Clock().Until(until)
}

func (d *dialect) Published(m *amqp.Message) {
	if key := d.publishedKey(m); key != "" {
		if _, again := d.published.Get(key); !again { // the broker may have stored the first try
			d.published.Add(key, d.hop.Now())
		}
	}
}

func (d *dialect) publishedKey(m *amqp.Message) string {
	if !d.remote {
		return ""
	}
	if id := m.Properties.Field(amqp.PropertiesMessageID).Bytes(); len(id) >= minUniqueIDLength {
		return d.hop.Digest(id)
	}
	return ""
}

// learnFromEnqueue narrows the estimate of the broker's clock. A message's enqueued time is
// before now, and after its publish if this relay saw that.
func (d *dialect) learnFromEnqueue(m *amqp.Message) {
	enqueued, ok := amqprelay.Moment(m.Annotations.Get("x-opt-enqueued-time"))
	if !ok {
		return
	}
	from, ok := d.published.Get(d.publishedKey(m))
	if _, scheduled := amqprelay.Moment(m.Annotations.Get("x-opt-scheduled-enqueue-time")); !ok || scheduled {
		from = -wire.Forever
	}
	d.hop.Clock().Learn(enqueued, from, d.hop.Now())
}

func (d *dialect) Delivered(n *amqprelay.Node, item *wire.Item, tag []byte, m *amqp.Message) {
	if d.remote {
		d.learnFromEnqueue(m)
	}
	var sequence, lockedUntil amqp.Value
	for key, value := range m.Annotations.Pairs() {
		switch string(key.Bytes()) {
		case "x-opt-sequence-number":
			sequence = value
		case "x-opt-locked-until":
			lockedUntil = value
		}
	}
	if !sequence.IsNull() {
		item.Message = strconv.FormatInt(sequence.Int(), 10)
	}
	item.Partition = n.Partition
	if n.Log {
		item.Offset, item.Attempt = sequence.Int(), 0
		item.Message = n.Partition + ":" + item.Message // each partition numbers its own events
	}
	if len(tag) != len([16]byte{}) {
		return
	}
	token := amqp.SwapGUID([16]byte(tag))
	if n.Lock != "" {
		item.Lock = n.Lock
	} else if until, ok := amqprelay.Moment(lockedUntil); ok {
		item.Lock = d.hop.Digest(token[:])
		d.recordGrant(n.Entity, item, until, n.Asked)
	}
	d.messages.Add(token, lockedMessage{item.Message, item.Partition, item.Lock})
}

// itemForToken returns the item that a lock token stands for.
func (d *dialect) itemForToken(token []byte) wire.Item {
	if len(token) == len([16]byte{}) {
		if h, ok := d.messages.Get([16]byte(token)); ok {
			return wire.Item{Message: h.message, Partition: h.session, Lock: h.lock}
		}
	}
	return wire.Item{Lock: d.hop.Digest(token)}
}
