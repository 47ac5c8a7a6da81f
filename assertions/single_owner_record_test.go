package assertions

import (
	"strconv"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// ownerTable writes the history of workers that keep ownership in rows, each of
// which is named for a queue. Client 0 is "a", and so on. A term is 30s.
type ownerTable struct {
	history
	now  time.Duration
	rows []wire.Item
}

func tableOf(rows int) *ownerTable {
	o := &ownerTable{}
	for i := range rows {
		o.rows = append(o.rows, wire.Item{Partition: "q" + strconv.Itoa(i), ETag: "new"})
	}
	return o
}

func workerName(client int) string { return string(rune('a' + client)) }

func (o *ownerTable) after(d time.Duration) *ownerTable {
	o.now += d
	return o
}

// call adds a request and its reply, which the tweaks change.
func (o *ownerTable) call(client int, asked wire.Event, answer []wire.Item, tweaks ...tweak) *ownerTable {
	answered := asked
	answered.Side, answered.Ref, answered.Items = wire.Reply, latest, append([]wire.Item{}, answer...)
	o.history = append(o.history, at(o.now, asked, byClient(client)), at(o.now, answered, append(tweaks, byClient(client))...))
	return o
}

func (o *ownerTable) query(client int, tweaks ...tweak) *ownerTable {
	e := request(wire.List)
	e.Group = e.Entity
	return o.call(client, e, o.rows, tweaks...)
}

// write replaces a row on condition of its ETag.
func (o *ownerTable) write(client, row int, writer string, change func(*wire.Item), tweaks ...tweak) *ownerTable {
	item := o.rows[row]
	change(&item)
	e := request(wire.Claim, item)
	e.Group, e.Member, e.Outcome = e.Entity, writer, wire.Acquire
	if item.Owner == "" {
		e.Outcome = wire.Release
	}
	item.ETag = strconv.Itoa(len(o.history))
	o.call(client, e, []wire.Item{item}, tweaks...)
	if answer := o.history[len(o.history)-1]; !answer.Refused() && !answer.Forged {
		o.rows[row] = item
	}
	return o
}

func (o *ownerTable) claimAs(name string, client, row int, tweaks ...tweak) *ownerTable {
	return o.write(client, row, name, func(item *wire.Item) {
		if item.Owner != name {
			item.NextOwner = ""
		}
		item.Owner, item.Until = name, o.now+30*s
	}, tweaks...)
}

func (o *ownerTable) claim(client, row int, tweaks ...tweak) *ownerTable {
	return o.claimAs(workerName(client), client, row, tweaks...)
}

// overwrite claims a row with no condition.
func (o *ownerTable) overwrite(client, row int) *ownerTable {
	o.claim(client, row)
	o.history[len(o.history)-2].Items[0].ETag = ""
	return o
}

func (o *ownerTable) steal(client, row int) *ownerTable {
	return o.write(client, row, workerName(client), func(item *wire.Item) { item.NextOwner = workerName(client) })
}

func (o *ownerTable) release(client, row int) *ownerTable {
	return o.write(client, row, workerName(client), func(item *wire.Item) { item.Owner = "" })
}

func (o *ownerTable) poll(client int, tweaks ...tweak) *ownerTable {
	e := request(wire.Poll)
	e.Proxy, e.Entity = "queue", "q0"
	return o.call(client, e, nil, tweaks...)
}

func (o *ownerTable) exit(client int) *ownerTable {
	o.history = append(o.history, at(o.now, happens(wire.Exited), byClient(client)))
	return o
}

// renewals lets both workers renew what they own, every 10s.
func (o *ownerTable) renewals(rounds int) *ownerTable {
	for range rounds {
		o.after(10 * s)
		for client := range 2 {
			for row, item := range o.query(client).rows {
				if item.Owner == workerName(client) {
					o.claim(client, row)
				}
			}
		}
	}
	return o
}

func TestSingleOwnerOfARecord(t *testing.T) {
	owned := func() *ownerTable { return tableOf(1).query(0).query(1).claim(0, 0).poll(0) }
	expired := func() *ownerTable { return owned().after(31*s).query(1).claim(1, 0).poll(1) }
	handedOver := func() *ownerTable {
		return owned().query(1).steal(1, 0).after(9*s).poll(0).release(0, 0).claim(1, 0).poll(1)
	}
	skewed, lost := acted(wire.Action{Shift: -time.Minute}), acted(wire.Action{Verb: wire.Drop})
	elsewhere := owned().overwrite(1, 0)
	elsewhere.history[len(elsewhere.history)-2].Namespace = "other"

	tell(t, &singleOwner{Grace: 2 * s}, []story{
		{"one worker alone proves nothing", owned().history, Inconclusive, "clients: 2"},
		{"a refused first claim passes", owned().claim(1, 0, refused(wire.Conflict)).history, Pass, "1 partition"},
		{"two first claims that both win fail", owned().overwrite(1, 0).history, Fail, "both-won"},
		{"unless they are of different blobs", elsewhere.history, Inconclusive, "clients: 2"},
		{"or the first was never told", tableOf(1).claim(0, 0, lost).overwrite(1, 0).history, Pass, ""},
		{"or it is dead", owned().exit(0).overwrite(1, 0).history, Pass, ""},
		{"or the second had seen it", owned().query(1).overwrite(1, 0).history, Pass, ""},
		{"a blind renewal over a new owner fails", expired().overwrite(0, 0).history, Fail, "both-won"},
		{"a handover passes", handedOver().after(5 * s).poll(1).history, Pass, "two owners polling"},
		{"and so does one back", handedOver().after(5*s).query(0).steal(0, 0).release(1, 0).claim(0, 0).poll(0).after(5 * s).poll(0).history, Pass, ""},
		{"polling after letting go fails", handedOver().after(3 * s).poll(0).history, Fail, "ignored-loss"},
		{"polling on a request for a handover fails", owned().after(3*s).steal(1, 0).poll(1).history, Fail, "not-owner"},
		{"stopping at the end of the term passes", expired().after(9 * s).poll(1).history, Pass, ""},
		{"polling past it fails", expired().after(3 * s).poll(0).history, Fail, "outlived-lease"},
		{"a poll that was on its way passes", expired().after(s).poll(0).history, Pass, ""},
		{"so does an SDK's retry of one", expired().poll(0, refused(wire.Busy)).after(9 * s).poll(0).history, Pass, ""},
		{"a takeover by a wrong clock fails", owned().after(s).claim(1, 0, skewed).poll(1).after(3 * s).poll(0).history, Fail, "skewed-clock"},
		{"and so does one by force", owned().after(s).claim(1, 0).poll(1).after(3 * s).poll(0).history, Fail, "taken-early"},
		{"but not the new owner's polls", owned().after(s).claim(1, 0).poll(1).after(3 * s).poll(1).history, Pass, ""},
		{"a faked claim gives two owners", owned().claim(1, 0, forged).poll(1).after(3 * s).poll(0).history, Fail, "false-success"},
		{"two workers with one name fail", owned().claimAs("a", 1, 0).after(10*s).claim(0, 0).history, Fail, "shared-id"},
		{"a worker that restarts keeps its name", owned().exit(0).claimAs("a", 1, 0).after(10*s).claimAs("a", 1, 0).history, Pass, ""},
		{"a takeover proves nothing when no work shows", tableOf(1).claim(0, 0).after(31*s).claim(1, 0).history, Inconclusive, "can't be seen"},
		{"nor when only another row's does", tableOf(2).claim(0, 0).claim(0, 1).poll(0).after(31*s).claim(1, 1).history, Inconclusive, "can't be seen"},
	})
}

func TestOwnershipConvergesInRows(t *testing.T) {
	asked := func() *ownerTable { return tableOf(2).query(0).claim(0, 0).claim(0, 1).query(1).steal(1, 1) }
	slow := tableOf(2)
	for range 30 {
		slow.query(0).after(4 * s)
		slow.history[len(slow.history)-1].At = slow.now
	}
	tell(t, &ownershipConverges{Within: 90 * s, Steady: 40 * s, Chances: 3}, []story{
		{"a slow handover passes", asked().renewals(6).release(0, 1).query(1).claim(1, 1).renewals(4).history, Pass, "orders came to steady shares of 1:1"},
		{"asking is not yet owning", asked().renewals(6).history, Inconclusive, "longer duration"},
		{"an owner that never lets go fails", asked().renewals(10).history, Fail, "not-handed-over"},
		{"a row that is let go and not taken fails", asked().release(0, 1).renewals(10).history, Fail, "unowned"},
		{"a store that is too slow to work with is unfair", slow.history, Inconclusive, "slow store"},
		{"shares that nobody renews are not steady", tableOf(2).claim(0, 0).claim(1, 1).after(60 * s).query(0).history, Inconclusive, "even and steady"},
	})
}
