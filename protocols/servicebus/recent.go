package servicebus

import "sync"

// generation is how many entries a recent map keeps at the least.
const generation = 1 << 15

// recent is a map that forgets its oldest entries. It is safe for concurrent use.
type recent[K comparable, V any] struct {
	mu           sync.Mutex
	young, older map[K]V
}

func (r *recent[K, V]) put(key K, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.young == nil || len(r.young) >= generation {
		r.young, r.older = map[K]V{}, r.young
	}
	r.young[key] = value
}

func (r *recent[K, V]) get(key K) (value V, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if value, ok = r.young[key]; !ok {
		value, ok = r.older[key]
	}
	return value, ok
}
