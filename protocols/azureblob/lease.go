package azureblob

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// maxLeases is how many of a client's leases are remembered. Past it, one is
// forgotten for each that is added, and its renewals have an unknown term.
const maxLeases = 100_000

// shortestLease is the least that the service grants.
const shortestLease = 15 * time.Second

// lease is what the answers to later requests don't repeat about one.
type lease struct {
	term         time.Duration // 0 when it is not known
	until, slack time.Duration
	// The blob's ETag and Last-Modified, which a faked answer must not change.
	etag, modified string
}

// leaseBook holds the last lease that a client took on each target.
type leaseBook struct {
	mu     sync.Mutex
	leases map[target]lease
}

func (b *leaseBook) get(t target) (lease, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l, ok := b.leases[t]
	return l, ok
}

// change applies a change to t's lease, and keeps it unless that returns false.
func (b *leaseBook) change(t target, change func(l *lease, known bool) (keep bool)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l, known := b.leases[t]
	if !change(&l, known) {
		delete(b.leases, t)
		return
	}
	if b.leases == nil {
		b.leases = map[target]lease{}
	}
	for other := range b.leases {
		if known || len(b.leases) < maxLeases {
			break
		}
		delete(b.leases, other)
	}
	b.leases[t] = l
}

var guidPunctuation = strings.NewReplacer("-", "", "{", "", "}", "", "(", "", ")", "")

// lock stands for a lease id, which is a GUID in any of its spellings.
func (c *call) lock(id string) string {
	if id == "" {
		return ""
	}
	return c.Hop.Digest([]byte(c.target.container + "/" + c.target.blob + " " + strings.ToLower(guidPunctuation.Replace(id))))
}

// describeLease names the lock that an acquisition or a change proposes.
func (c *call) describeLease(item *wire.Item) {
	switch proposed := c.lock(c.header("x-ms-proposed-lease-id")); c.native {
	case "AcquireLease":
		item.Lock = proposed
	case "ChangeLease":
		item.Next = proposed
	}
}

// followLease notes a success on the target, and says when the lease that it grants will lapse.
func (c *call) followLease(resp *httprelay.Response, item *wire.Item) {
	c.leases.change(c.target, func(l *lease, known bool) bool {
		if etag := resp.Header.Get("ETag"); etag != "" {
			l.etag, l.modified = etag, resp.Header.Get("Last-Modified")
		}
		switch c.native {
		case "AcquireLease":
			item.Lock = c.lock(resp.Header.Get("x-ms-lease-id"))
			l.term = leaseTerm(c.header("x-ms-lease-duration"))
			l.start(resp)
		case "RenewLease":
			l.start(resp)
		case "ChangeLease": // it keeps the time that the lease had left
			if !known {
				l.until, l.slack = resp.Sent, wire.Forever
			}
		case "ReleaseLease", "DeleteBlob", "DeleteContainer":
			return false
		default:
			return known
		}
		item.Until, item.Slack = l.until, l.slack
		return true
	})
}

// start begins the lease's term, at some time during the round trip.
func (l *lease) start(resp *httprelay.Response) {
	l.until, l.slack = min(resp.Sent+l.term, wire.Forever), resp.Received-resp.Sent
	if l.term == 0 {
		l.until, l.slack = resp.Sent+shortestLease, wire.Forever
	}
}

// leaseTerm reads x-ms-lease-duration. An old version of the API has none, and means a minute.
func leaseTerm(text string) time.Duration {
	switch seconds, err := strconv.ParseInt(text, 10, 16); {
	case err != nil:
		return time.Minute
	case seconds < 0:
		return wire.Forever
	default:
		return time.Duration(seconds) * time.Second
	}
}
