package amqp091

import (
	"hash/maphash"
	"strconv"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/skewproxy/skewproxy/wire"
)

var identitySeed = maphash.MakeSeed()

// identify returns an item for a message. One with no message-id is named after its body.
func (s *session) identify(c *command) (item wire.Item) {
	if s.hop.Needs().Has(wire.Digests) {
		item.Digest = s.hop.Digest(c.body...)
	}
	item.Message = string(c.MessageID)
	if item.Message == "" {
		var text [14]byte
		item.Message = string(strconv.AppendUint(append(text[:0], '~'), fingerprint(c.body), 36))
	}
	return item
}

// identifyPublished also gives the item its Key.
func (s *session) identifyPublished(c *command) wire.Item {
	item := s.identify(c)
	if item.Digest != "" && len(c.MessageID) > 0 {
		item.Key = s.hop.Digest(c.MessageID)
	}
	return item
}

// fingerprint is a keyed hash of the parts, however they are split.
func fingerprint(parts [][]byte) uint64 {
	var h maphash.Hash
	h.SetSeed(identitySeed)
	for _, part := range parts {
		_, _ = h.Write(part)
	}
	return h.Sum64()
}

// maxBodies is how many different bodies are remembered for numbering.
const maxBodies = 1 << 16

// messageNumbers tells apart the messages of a queue that have no message-id and equal bodies.
// A first delivery gets the next number. A redelivery gets the number of a message that has
// been requeued. All clients of a proxy share it, since a message that one gives up may go to
// another. The zero value is ready to use.
type messageNumbers struct {
	mu     sync.Mutex
	bodies *simplelru.LRU[bodyKey, *equalMessages]
}

type bodyKey struct{ run, queue, name string }

// equalMessages is the messages of a queue that have one body.
type equalMessages struct {
	count uint64
	// unfinished gives, by number, the channel that holds each message, or nil if it was given back.
	unfinished pendingList[*channel]
}

// messageNumber identifies one of several messages with equal bodies. It is zero for a message
// that has an id.
type messageNumber struct {
	group  *equalMessages
	number uint64
}

// assign returns the number of a message that is delivered on ch.
func (n *messageNumbers) assign(key bodyKey, ch *channel, redelivered bool) messageNumber {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.bodies == nil {
		n.bodies, _ = simplelru.NewLRU[bodyKey, *equalMessages](maxBodies, nil) // only a size below 1 is an error
	}
	equal, known := n.bodies.Get(key)
	if !known {
		equal = &equalMessages{}
		n.bodies.Add(key, equal)
	}
	if redelivered && known {
		return messageNumber{equal, equal.redeliver(ch)}
	}
	equal.count++
	equal.unfinished.add(equal.count, ch)
	return messageNumber{equal, equal.count}
}

// redeliver picks the number for a redelivery. It prefers a message that is known to have been
// requeued. Next it takes one that another channel holds, since the broker may have seen that
// channel close before the proxy did. If all are settled, the last acknowledgement must have
// been lost.
func (e *equalMessages) redeliver(ch *channel) uint64 {
	var best *entry[*channel]
	open := e.unfinished.pending()
	for i := range open {
		if holder := open[i].value; holder == nil || holder.closed.Load() {
			best = &open[i]
			break
		} else if best == nil && holder != ch {
			best = &open[i]
		}
	}
	if best == nil {
		return e.count
	}
	best.value = ch
	return best.tag
}

// release notes that the broker has been told to remove a message, or to requeue it.
func (n *messageNumbers) release(m messageNumber, removed bool) {
	if m.group == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if unfinished := &m.group.unfinished; removed {
		unfinished.take(m.number, false)
	} else if i, found := unfinished.find(m.number); found {
		unfinished.pending()[i].value = nil
	}
}

// name adds the number to the name of a body, from the second message on.
func (m messageNumber) name(body string) string {
	if m.number < 2 {
		return body
	}
	return body + "-" + strconv.FormatUint(m.number, 10)
}
