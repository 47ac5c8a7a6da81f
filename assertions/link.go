package assertions

import (
	"strings"

	"github.com/skewproxy/skewproxy/wire"
)

// linkID identifies the link that a message or a lock came over. An empty name means that the
// message or lock outlives its connection, as over HTTP.
type linkID struct {
	conn uint64
	name string
}

func linkOf(e *wire.Event) linkID {
	if !e.Tied {
		return linkID{conn: e.Conn}
	}
	return linkID{e.Conn, e.Link}
}

// closedBy reports whether a Close ends the link.
func (l linkID) closedBy(e *wire.Event) bool {
	if l.name == "" || l.conn != e.Conn {
		return false
	}
	return e.Scope == wire.ScopeConnection || l.name == e.Link || strings.HasPrefix(l.name, e.Link+"/")
}

// closing returns e if it is a Close, an equivalent Close if a fault disconnects at e, and nil
// otherwise. A disconnect ends the links on both sides, even a silent one that has no Close event
// yet.
func closing(e *wire.Event) *wire.Event {
	switch {
	case e.Kind != wire.Traffic:
		return nil
	case e.Action.Verb == wire.Disconnect:
		return &wire.Event{Seq: e.Seq, At: e.At, Client: e.Client, Conn: e.Conn, Op: wire.Close, Side: wire.Reply, Scope: wire.ScopeConnection, Forged: true}
	case e.Op == wire.Close:
		return e
	default:
		return nil
	}
}
