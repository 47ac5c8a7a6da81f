package assertions

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// recordJudge is single-owner for ownership that clients record themselves in a blob or a row,
// protected only by an ETag. It tracks the clients whose claim of each record succeeded, and fails
// a claim that overwrites an owner that it had not seen. If a row's key is a queue's name, the row
// records who owns that queue. Then it also fails a client that polls the queue after the next
// owner has started to.
type recordJudge struct {
	ledger
	grace   time.Duration
	records map[recordKey]*ownerRecord
	byQueue map[string][]*ownerRecord
	// contested counts the records that two clients claimed.
	contested int
	// takenOver lists the rows that were taken from an owner that had not released them.
	takenOver []*ownerRecord
	sawPolls  bool
}

type recordKey struct{ proxy, store, entity, group, partition string }

// ownerRecord is the blob or the row that says who owns one partition.
type ownerRecord struct {
	label     string
	clients   []*recordClient // those that have listed or claimed it, or polled its queue
	contested bool
	polled    bool       // a client has polled its queue
	owner     *ownerTerm // the last claim that the store accepted, if its client knows of it
}

// recordClient is what one client knows of a record.
type recordClient struct {
	id         int
	claimed    bool
	namespace  string     // clients that differ in it write to different blobs
	shownOwner string     // the owner that it last saw
	term       *ownerTerm // its latest time as the owner, or nil
	// pollOpen is set while its last poll has no definite reply. Its next poll may then be an SDK's
	// retry.
	pollOpen bool
	reported bool
}

// ownerTerm is one client's time as an owner, as that client sees it.
type ownerTerm struct {
	*recordClient
	name      string
	granted   moment
	until     time.Duration // the expiry that it last wrote, or 0
	firstPoll moment
	ended     moment // when it let go, or was shown another owner
	faked     bool   // its last success never reached the store
	skewed    bool
}

// activeAt reports whether the client still has reason to think itself the owner.
func (b *ownerTerm) activeAt(now time.Duration) bool {
	return b != nil && b.ended.seq == 0 && (b.until == 0 || now <= b.until)
}

func newRecordJudge(grace time.Duration) *recordJudge {
	return &recordJudge{grace: grace, records: map[recordKey]*ownerRecord{}, byQueue: map[string][]*ownerRecord{}}
}

func (j *recordJudge) Observe(e *wire.Event) {
	switch {
	case e.Kind == wire.Exited:
		j.exited(e)
	case e.Kind == wire.Released && e.Origin != nil && e.Origin.Is(wire.List, wire.Reply):
		j.listed(e.Origin, e.At)
	case e.Kind != wire.Traffic:
	case e.Op == wire.Poll:
		for _, r := range j.byQueue[e.Entity] {
			j.polled(r, e)
		}
	case e.Is(wire.List, wire.Reply) && !e.Action.Kept():
		j.listed(e, e.At)
	case e.Op == wire.Claim && e.Group != "" && !e.Log:
		for i := range e.Items {
			j.claim(e, i)
		}
	}
}

func (j *recordJudge) exited(e *wire.Event) {
	for _, r := range j.records {
		for _, c := range r.clients {
			if c.id == e.Client && c.term != nil {
				c.term.ended = moment{e.At, e.Seq}
				*c = recordClient{id: c.id, claimed: c.claimed, namespace: c.namespace}
			}
		}
	}
}

// record finds or adds the record of one of e's items. It is nil past the limit.
func (j *recordJudge) record(e *wire.Event, item *wire.Item) *ownerRecord {
	key := recordKey{e.Proxy, e.Entity, e.EntityOf(item), e.Group, item.Partition}
	r := j.records[key]
	if r != nil || !j.room(len(j.records), "ownership records") {
		return r
	}
	r = &ownerRecord{label: e.Label(item)}
	j.records[key] = r
	if item.Entity == "" { // a row, since a blob's item names its hub
		rowKey := item.Partition[strings.LastIndex(item.Partition, "/")+1:]
		j.byQueue[rowKey] = append(j.byQueue[rowKey], r)
	}
	return r
}

func (r *ownerRecord) client(id int) *recordClient {
	if i := slices.IndexFunc(r.clients, func(c *recordClient) bool { return c.id == id }); i >= 0 {
		return r.clients[i]
	}
	r.clients = append(r.clients, &recordClient{id: id})
	return r.clients[len(r.clients)-1]
}

// listed notes the owners that a reply shows its client, at the time when it arrives.
func (j *recordJudge) listed(e *wire.Event, now time.Duration) {
	if e.Group == "" || e.Log || e.Refused() || !e.Reaches() {
		return
	}
	for i := range e.Items {
		item := &e.Items[i]
		if item.ETag == "" {
			continue
		}
		r := j.record(e, item)
		if r == nil {
			return
		}
		c := r.client(e.Client)
		c.shownOwner = item.Owner
		if b := c.term; b != nil && b.ended.seq == 0 && item.Owner != b.name && e.Ref > b.granted.seq {
			b.ended = moment{now, e.Seq}
		}
	}
}

func (j *recordJudge) claim(e *wire.Event, i int) {
	item := &e.Items[i]
	r := j.record(e, item)
	if r == nil {
		return
	}
	c := r.client(e.Client)
	switch refusal, _ := e.RefusalOf(item); {
	case e.Side == wire.Request:
		j.compete(r, c, e)
	case refusal != wire.Accepted:
	case item.Owner == "":
		r.release(c, e)
	case item.Owner == writerName(e, item):
		j.won(r, c, e, asWritten(e, i))
	}
}

func (j *recordJudge) compete(r *ownerRecord, c *recordClient, e *wire.Event) {
	c.claimed, c.namespace = true, e.Namespace
	rival := func(other *recordClient) bool { return other != c && other.claimed && other.namespace == c.namespace }
	if !r.contested && slices.ContainsFunc(r.clients, rival) {
		r.contested = true
		j.contested++
	}
}

func (r *ownerRecord) release(c *recordClient, e *wire.Event) {
	if c.term != nil && c.term.ended.seq == 0 {
		c.term.ended = moment{e.At, e.Seq}
	}
	if !e.Forged {
		r.owner = nil
	}
}

// won follows a claim or a renewal that succeeded.
func (j *recordJudge) won(r *ownerRecord, c *recordClient, e *wire.Event, item *wire.Item) {
	previous := r.owner
	if !e.Forged {
		r.owner = nil
	}
	if !e.Reaches() {
		return
	}
	b := c.term
	renewed := b != nil && b.ended.seq == 0 && b.name == item.Owner
	if !renewed {
		b = &ownerTerm{recordClient: c, name: item.Owner, granted: moment{e.At, e.Seq}}
	}
	b.until, b.faked, b.skewed = item.Until, e.Forged, e.Action.Shift != 0
	if !e.Forged {
		r.owner = b
	}
	if !e.Forged && previous != nil && previous.id != c.id && previous.namespace == c.namespace && previous.ended.seq == 0 {
		j.displaced(r, previous, b, e, item.ETag == "")
	}
	c.term, c.shownOwner = b, b.name
}

// displaced judges a claim by b that took the record from a client that had not released it.
// unconditional says that the claim had no ETag condition.
func (j *recordJudge) displaced(r *ownerRecord, previous, b *ownerTerm, e *wire.Event, unconditional bool) {
	switch {
	case unconditional && previous.activeAt(e.At) && b.shownOwner != previous.name:
		j.report(b.recordClient, Finding{
			Cause: "both-won",
			Summary: fmt.Sprintf("Two clients both won %s. Client %d was granted it at %s, and client %d, which had not seen that, overwrote it with no condition.",
				r.label, previous.id, units.Seconds(previous.granted.at), b.id),
			Events: evidence(previous.granted.seq, e.Ref, e.Seq),
			Advice: "Make every claim conditional: If-Match on the ETag that was read, and If-None-Match: * or an insert when there was no record.",
		})
	case previous.name == b.name && b.granted.seq < previous.granted.seq && e.At > previous.granted.at+j.grace:
		j.report(b.recordClient, r.sharedName(b, previous, e))
	case e.Member != "" && !slices.Contains(j.takenOver, r):
		j.takenOver = append(j.takenOver, r)
	}
}

// report records a failure, once for each client and record.
func (j *recordJudge) report(c *recordClient, f Finding) {
	if !c.reported {
		c.reported = true
		j.fail(f)
	}
}

func (j *recordJudge) Result(time.Duration) Result {
	verdict := j.ledger
	passed := "Clients competed for " + units.Count(j.contested, "partition") + ", and no two won the same one."
	if j.sawPolls {
		passed = "Clients competed for " + units.Count(j.contested, "partition") + ", and no queue had two owners polling it."
	}
	if i := slices.IndexFunc(j.takenOver, func(r *ownerRecord) bool { return !r.polled }); i >= 0 {
		verdict.unsure("%s was taken from an owner that had not let it go, and whether that owner stopped its work can't be seen. "+
			"Only polls of a queue that has the row's key for its name show that; give the queues a proxy.", j.takenOver[i].label)
	}
	return verdict.result(when(j.contested > 0, passed), "")
}
