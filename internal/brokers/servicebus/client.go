package servicebus

import (
	"maps"
	"slices"

	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

// client is what the broker remembers of one connection.
type client struct {
	locks  map[*lock]*queue // the message locks that its links were given and still hold
	tokens map[string]token // by the path of their audience
}

func (ns *namespace) clientOf(l *server.Link) *client {
	id := l.Connection()
	if ns.clients[id] == nil {
		ns.clients[id] = &client{locks: map[*lock]*queue{}, tokens: map[string]token{}}
	}
	return ns.clients[id]
}

// disconnected forgets a connection. If it broke, its locks are dropped, as the
// service documents. After an orderly close they last until they lapse.
func (ns *namespace) disconnected(id server.ConnectionID, broken bool) {
	c := ns.clients[id]
	if c == nil {
		return
	}
	delete(ns.clients, id)
	for _, t := range c.tokens {
		t.timer.stop()
	}
	if !broken {
		return
	}
	for _, l := range slices.SortedFunc(maps.Keys(c.locks), func(a, b *lock) int { return bySequence(a.message, b.message) }) {
		c.locks[l].settle(l, settlement{action: release})
	}
}
