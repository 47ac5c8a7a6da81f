package azureblob

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// maxLeases is how many of a client's leases are remembered. Renewals of an older one have an
// unknown duration.
const maxLeases = 100_000

// shortestLease is the least that the service grants.
const shortestLease = 15 * time.Second

// lease holds the details of a lease that later responses do not repeat.
type lease struct {
	lock         string
	duration     time.Duration // 0 when it is not known
	until, slack time.Duration
	// The blob's ETag and Last-Modified, which a faked answer must not change.
	etag, modified string
}

var guidPunctuation = strings.NewReplacer("-", "", "{", "", "}", "", "(", "", ")", "")

// lock returns the lock name for a lease id. All spellings of a GUID give the same name.
func (c *call) lock(id string) string {
	if id == "" {
		return ""
	}
	return c.Hop.Digest([]byte(c.target.container + "/" + c.target.blob + " " + strings.ToLower(guidPunctuation.Replace(id))))
}

// describeLease names the lock that an acquisition or a change proposes. To change
// a lease that the client does not hold is to take it from its holder.
func (c *call) describeLease(e *wire.Event, item *wire.Item) {
	switch proposed := c.lock(c.header("x-ms-proposed-lease-id")); c.native {
	case "AcquireLease":
		item.Lock = proposed
	case "ChangeLease":
		if held, _ := c.leases.Get(c.target); held.lock == item.Lock || held.lock == proposed {
			item.Next = proposed
		} else {
			e.Op, e.Outcome, item.Lock = wire.Claim, wire.Break, proposed
		}
	}
}

// trackLease notes a success on the target, and says when the lease that it grants will lapse.
func (c *call) trackLease(resp *httprelay.Response, item *wire.Item) {
	l, known := c.leases.Get(c.target)
	switch c.native {
	case "AcquireLease":
		item.Lock = c.lock(resp.Header.Get("x-ms-lease-id"))
		l.duration = leaseDuration(c.header("x-ms-lease-duration"))
		l.start(resp)
	case "RenewLease":
		l.start(resp)
	case "ChangeLease": // it keeps the time that the lease had left, which only its holder knows
		if item.Next == "" {
			l = lease{until: resp.Sent, slack: wire.Forever}
		}
	case "ReleaseLease", "DeleteBlob", "DeleteContainer":
		c.leases.Remove(c.target)
		return
	default:
		if known {
			c.rememberLease(l, resp)
		}
		return
	}
	l.lock, item.Until, item.Slack = cmp.Or(item.Next, item.Lock), l.until, l.slack
	c.rememberLease(l, resp)
}

func (c *call) rememberLease(l lease, resp *httprelay.Response) {
	if etag := resp.Header.Get("ETag"); etag != "" {
		l.etag, l.modified = etag, resp.Header.Get("Last-Modified")
	}
	c.leases.Add(c.target, l)
}

// start sets the expiry of a lease that began at some time during the round trip.
func (l *lease) start(resp *httprelay.Response) {
	l.until, l.slack = min(resp.Sent+l.duration, wire.Forever), resp.Received-resp.Sent
	if l.duration == 0 {
		l.until, l.slack = resp.Sent+shortestLease, wire.Forever
	}
}

// leaseDuration reads x-ms-lease-duration. An old version of the API has none, and means a minute.
func leaseDuration(text string) time.Duration {
	switch seconds, err := strconv.ParseInt(text, 10, 16); {
	case err != nil:
		return time.Minute
	case seconds < 0:
		return wire.Forever
	default:
		return time.Duration(seconds) * time.Second
	}
}
