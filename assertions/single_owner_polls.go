package assertions

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

// polled judges a poll of the queue that an ownership row refers to.
func (j *recordJudge) polled(r *ownerRecord, e *wire.Event) {
	c := r.client(e.Client)
	if e.Side == wire.Reply {
		c.pollOpen = c.pollOpen && (e.Refused() || !e.Reaches())
		return
	}
	retry := c.pollOpen
	c.pollOpen, r.polled, j.sawPolls = true, true, true
	if b := c.term; b.activeAt(e.At) && b.firstPoll.seq == 0 {
		b.firstPoll = moment{e.At, e.Seq}
	}
	if rival := r.laterOwner(c, e.At, j.grace); rival != nil && !retry {
		j.report(c, r.twoPollers(c, rival, e))
	}
}

// laterOwner returns another client that became the owner after c, if c ever was, and
// that has been polling for longer than the grace.
func (r *ownerRecord) laterOwner(c *recordClient, now, grace time.Duration) *ownerTerm {
	for _, other := range r.clients {
		b := other.term
		if other == c || !b.activeAt(now) || b.firstPoll.seq == 0 || now <= b.firstPoll.at+grace {
			continue
		}
		if c.term == nil || b.granted.seq > c.term.granted.seq {
			return b
		}
	}
	return nil
}

// twoPollers is the finding for c's poll of a queue that rival now owns.
func (r *ownerRecord) twoPollers(c *recordClient, rival *ownerTerm, poll *wire.Event) Finding {
	var f Finding
	var why string
	switch b := c.term; {
	case b == nil:
		f.Cause, why = "not-owner", "though it had never been granted it"
		f.Advice = "Start to poll only after a claim has succeeded. A refused claim, or a request for a handover, is no grant."
	case b.name == rival.name:
		return r.sharedName(b, rival, poll)
	case b.faked || rival.faked:
		f.Cause, why = "false-success", "because one of them was shown a success that the store never gave"
		f.Advice = "Make the work itself conditional on an ETag, so that a mistaken owner is refused."
	case b.ended.seq != 0:
		f.Cause, why = "ignored-loss", "though it had known since "+units.Seconds(b.ended.at)+" that it was not the owner"
		f.Advice = "Stop polling before letting a partition go, and as soon as a read shows another owner."
		f.Events = []uint64{b.ended.seq}
	case b.until > 0 && b.until <= rival.granted.at:
		f.Cause, why = "outlived-lease", "though its own term had ended at "+units.Seconds(b.until)
		f.Advice = "Stop polling when the term that was last written ends, even if the table can't be read."
		f.Marks = []Mark{{At: b.until, Text: fmt.Sprintf("client %d's term ended", b.id)}}
	case b.skewed || rival.skewed:
		f.Cause, why = "skewed-clock", "because its term was not over: their clocks differ"
		f.Advice = "Take a row as expired when it has not changed for a whole term of elapsed time. Don't compare another worker's clock with your own."
	default:
		f.Cause, why = "taken-early", "because it had not let it go, and its term was not over"
		f.Advice = "Ask the owner to hand the partition over, or wait until its term has ended."
	}
	f.Summary = fmt.Sprintf("Two clients believed that they owned %s. Client %d was granted it at %s, and client %d went on polling its queue, %s.",
		r.label, rival.id, units.Seconds(rival.granted.at), c.id, why)
	if c.term != nil {
		f.Events = append(f.Events, c.term.granted.seq)
	}
	f.Events = evidence(append(f.Events, rival.granted.seq, rival.firstPoll.seq, poll.Seq)...)
	return f
}

// sharedName is the finding for two clients that own a record under one name. proof shows that first still does.
func (r *ownerRecord) sharedName(first, second *ownerTerm, proof *wire.Event) Finding {
	return Finding{
		Cause:   "shared-id",
		Summary: fmt.Sprintf("Two clients believed that they owned %s. Clients %d and %d both go by the name %s.", r.label, first.id, second.id, first.name),
		Events:  evidence(first.granted.seq, second.granted.seq, proof.Seq),
		Advice:  "Give each process a worker id of its own, for example from SKEWPROXY_CLIENT. A host name is the same for every copy.",
	}
}
