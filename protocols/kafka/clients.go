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
	coordinator   *connection // the connection that the member last used
	previous      string      // the member before this one
	shared        bool        // two members have used the id at one time
	joining       bool        // it has looked for a coordinator, and has no assignment yet
}

// noteMember records the group and the member that x's client id acts as.
func (c *connection) noteMember(x *exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	info := c.clients[x.clientID]
	switch {
	case x.op == wire.Close:
		if !info.shared {
			info = clientInfo{}
		}
	case x.member == "": // it is about to get an id, and any that it had on this connection is over
		info.group = x.group
		if info.coordinator == c {
			info.coordinator = nil
		}
	default:
		if x.member != info.member {
			rival := info.coordinator != nil && info.coordinator != c && !info.coordinator.closed.Load()
			info.shared = info.shared || rival || x.member == info.previous
			info.previous = info.member
		}
		info.group, info.member, info.coordinator = x.group, x.member, c
		info.joining = info.joining && x.api.key == kmsg.JoinGroup
	}
	putBounded(c.clients, x.clientID, info)
}

// noteJoining records that a client id is looking for its group's coordinator.
func (c *cluster) noteJoining(clientID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	info := c.clients[clientID]
	info.joining = true
	putBounded(c.clients, clientID, info)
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
