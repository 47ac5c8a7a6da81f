package sqs

import "sync"

// maxRemembered is how many receipts or queues a relay is sure to remember. It is
// above the 120,000 messages that SQS lets be in flight.
const maxRemembered = 250_000

// memo is a map that forgets its oldest keys. The zero memo is ready.
type memo[V any] struct {
	mu          sync.Mutex
	recent, old map[string]V
}

func (m *memo[V]) get(key string) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value, ok := m.recent[key]; ok {
		return value, true
	}
	value, ok := m.old[key]
	return value, ok
}

func (m *memo[V]) put(key string, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.recent == nil || len(m.recent) >= maxRemembered {
		m.recent, m.old = map[string]V{}, m.recent
	}
	m.recent[key] = value
}

func (m *memo[V]) forget(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.recent, key)
	delete(m.old, key)
}
