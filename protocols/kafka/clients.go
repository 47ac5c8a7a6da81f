package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/wire"
)

// A Fetch names no group and no member. Its only link to them is the client id in
// its header, and several consumers may share one.

// clientInfo is what is known of one client id.
type clientInfo struct {
	group, member string
	coordinator   *link  // the connection that the member last used
	previous      string // the member before this one
	shared        bool   // two members have used the id at one time
	joining       bool   // it has looked for a coordinator, and has no assignment yet
}

// noteMember records the group and the member that x's client id acts as.
func (l *link) noteMember(x *exchange) {
	l.mu.Lock()
	defer l.mu.Unlock()
	info := l.clients[x.clientID]
	switch {
	case x.op == wire.Close:
		if !info.shared {
			info = clientInfo{}
		}
	case x.member == "": // it is about to get an id, and any that it had on this connection is over
		if info.group = x.group; info.coordinator == l {
			info.coordinator = nil
		}
	default:
		if x.member != info.member {
			rival := info.coordinator != nil && info.coordinator != l && !info.coordinator.closed.Load()
			info.shared = info.shared || rival || x.member == info.previous
			info.previous = info.member
		}
		info.group, info.member, info.coordinator = x.group, x.member, l
		info.joining = info.joining && x.api.key == kmsg.JoinGroup
	}
	remember(l.clients, x.clientID, info)
}

// noteJoining records that a client id is looking for its group's coordinator.
func (c *cluster) noteJoining(clientID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	info := c.clients[clientID]
	info.joining = true
	remember(c.clients, clientID, info)
}

// memberOf returns a client id's group, and its member unless it has several.
func (c *cluster) memberOf(clientID string) (group, member string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	info := c.clients[clientID]
	if info.shared {
		return info.group, ""
	}
	return info.group, info.member
}
