package assertions

import (
	"strings"

	"github.com/skewproxy/skewproxy/wire"
)

// linkID is the link that a message or a lock came over. With no name it is tied
// to no connection, as over HTTP.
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

// closing returns the Close that e is, or that its fault amounts to, or nil.
// Both peers' links end with a disconnect, even if a silent one shows no Close yet.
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
