package engine

import (
	"bytes"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skewproxy/skewproxy/wire"
)

const (
	// digestsKept is how many bodies are remembered between their digest and their event.
	digestsKept = 1 << 16
	// maxCarried is how many ids one message is found to carry.
	maxCarried = 256
)

// idFinder finds the ids of fed messages in the bodies that are digested. An id
// is the prefix and then a number. The zero idFinder finds none.
type idFinder struct {
	prefix  []byte
	carried *lru.Cache[string, string] // by digest
}

// FindIDs makes the engine set Item.Carries, for ids that are prefix and then a
// number. Call it before the first event.
func (g *Engine) FindIDs(prefix string) {
	carried, _ := lru.New[string, string](digestsKept) // it fails only for a size below 1
	g.ids = idFinder{[]byte(prefix), carried}
	g.updateNeeds()
}

func (f *idFinder) search(digest string, parts [][]byte) {
	if f.prefix == nil || len(parts) == 0 {
		return
	}
	body := parts[0]
	if len(parts) > 1 {
		body = bytes.Join(parts, nil)
	}
	var ids []string
	for len(ids) < maxCarried {
		var found bool
		if _, body, found = bytes.Cut(body, f.prefix); !found {
			break
		}
		number := body[:len(body)-len(bytes.TrimLeft(body, "0123456789"))]
		if id := string(f.prefix) + string(number[:min(len(number), 12)]); len(number) > 0 && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	if len(ids) > 0 {
		f.carried.Add(digest, strings.Join(ids, " "))
	}
}

func (f *idFinder) mark(e *wire.Event) {
	if f.prefix == nil {
		return
	}
	for i := range e.Items {
		if item := &e.Items[i]; item.Digest != "" {
			item.Carries, _ = f.carried.Get(item.Digest)
		}
	}
}
