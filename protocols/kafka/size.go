package kafka

import (
	"sync"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// The limits on what is decoded. A message past one is passed on unread.
const (
	maxRequestEntries  = 100_000 // in all of its lists
	maxResponseEntries = 2_000_000
	maxAssignmentSize  = 1 << 20 // a member's subscription or assignment, in bytes

	// unmeasuredSize is the size up to which a message can't list too much.
	unmeasuredSize = 16 << 10
)

type layoutKey struct {
	api  *api
	side wire.Side
}

// layouts holds a *shape.Layout for each kind of message that has been measured.
var layouts sync.Map

func (a *api) layout(side wire.Side) *shape.Layout {
	key := layoutKey{a, side}
	if known, ok := layouts.Load(key); ok {
		return known.(*shape.Layout)
	}
	var msg shape.Message = a.newResponse()
	if side == wire.Request {
		msg = a.newRequest()
	}
	layout := shape.LayoutOf(msg)
	layouts.Store(key, layout)
	return layout
}

// decodable reports whether a message's body is safe to give to kmsg.
func (a *api) decodable(side wire.Side, body []byte) bool {
	if len(body) <= unmeasuredSize {
		return true
	}
	_, ok := a.layout(side).Measure(body, maxEntries(side))
	return ok
}

func maxEntries(side wire.Side) int {
	if side == wire.Request {
		return maxRequestEntries
	}
	return maxResponseEntries
}

// readAssignment decodes what a group request holds as bytes, and reports whether it could.
func readAssignment(into interface{ ReadFrom([]byte) error }, src []byte) bool {
	return len(src) <= maxAssignmentSize && into.ReadFrom(src) == nil
}
