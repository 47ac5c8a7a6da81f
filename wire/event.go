// Package wire is the vocabulary that protocols, faults and assertions share:
// an [Event] says what happened, and an [Action] what was done to it.
//
// Events hold only what a trace may hold. Bodies, tokens and receipts appear as
// digests or not at all.
package wire

import (
	"math"
	"time"
)

// Forever is a wait or an effect with no end. Times can be added to it without overflow.
const Forever = time.Duration(math.MaxInt64 / 4)

// Unlimited is the Count of a poll that takes any number of messages.
const Unlimited = -1

// Event is one thing that happened in a run.
//
// An operation is a Request event and, unless it is OneWay, a Reply event that
// refers to it. A delivery is a Reply event with no request. If a protocol addresses
// messages one by one, a batch of deliveries, renewals or settlements has an event
// for each message, so that a fault can pick one.
//
// The fields hold what the client really sent, or what the broker really said. Action says how
// that was changed before the other peer saw it.
//
// docs/events.md is the contract: which fields each kind of event has.
//
// Whoever is handed an *Event may use it only during that call.
type Event struct {
	Seq  uint64        `json:"seq"`
	At   time.Duration `json:"at"` // since the start of the run
	Kind Kind          `json:"kind,omitzero"`

	Proxy  string `json:"proxy,omitzero"`
	Client int    `json:"client,omitzero"`
	Conn   uint64 `json:"conn,omitzero"`
	// Node names the broker of a cluster that the connection leads to.
	Node string `json:"node,omitzero"`
	// Namespace is the Event Hubs namespace that an ownership record is for.
	Namespace string `json:"namespace,omitzero"`
	// Link names the link, channel or consumer within its connection. Names nest with a slash:
	// consumer "1/tag" belongs to channel "1", and closes when that does.
	Link string `json:"link,omitzero"`
	// Group is the consumer group that the client is acting in.
	Group string `json:"group,omitzero"`
	// Member is the id that the group knows the client by.
	Member string `json:"member,omitzero"`
	// Txn names the series of transactions that a publish, a settlement or a Transact belongs
	// to. Such a publish or settlement counts only once a Transact commits it.
	Txn string `json:"txn,omitzero"`
	// Epoch is the producer's epoch within Txn, or else the group's generation.
	Epoch int `json:"epoch,omitzero"`

	Op     Op     `json:"op,omitzero"`
	Side   Side   `json:"side,omitzero"`
	Native string `json:"native,omitzero"` // the protocol's own name; a reply repeats its request's
	// Ref is the Seq of the request that a reply answers. In a Released event it is the Seq of
	// the event that was held back.
	Ref uint64 `json:"ref,omitzero"`
	// Entity is the queue, topic, hub or container. An operation on several
	// gives the first here, and each in its Items.
	Entity string `json:"entity,omitzero"`

	// Outcome is what a Settle or a Claim asks for. A reply repeats it.
	Outcome Outcome `json:"outcome,omitzero"`
	// Scope is what a Close ends. Its Side says who ended it.
	Scope Scope `json:"scope,omitzero"`
	// Count is how many messages a poll asks for, or its reply or a publish holds.
	Count int `json:"count,omitzero"`
	// Wait is how long the broker may take to answer a request. A poll that waits Forever is
	// standing credit: its Count replaces the link's credit, and each delivery uses one.
	Wait time.Duration `json:"wait,omitzero"`
	// Timeout is how long the peers may take to notice that the other is gone, as they state
	// it on the wire: a session timeout, or some missed heartbeats.
	Timeout time.Duration `json:"timeout,omitzero"`
	// Expires is when the token or the session of an Auth ends, in run time.
	Expires time.Duration `json:"expires,omitzero"`
	// Throttle is how long the broker itself told the client to back off.
	Throttle time.Duration `json:"throttle,omitzero"`
	// Ahead is a Clock event's estimate of how far the broker's clock is ahead of ours. Within
	// is the margin of error.
	Ahead  time.Duration `json:"ahead,omitzero"`
	Within time.Duration `json:"within,omitzero"`
	// Binding marks a reply whose throttle time the protocol expects the client to obey.
	Binding bool `json:"binding,omitzero"`
	// OneWay marks a request that gets no reply, or a delivery that needs no
	// settlement.
	OneWay bool `json:"one_way,omitzero"`
	// Log marks an operation on a log, where reading leaves messages in place.
	Log bool `json:"log,omitzero"`
	// Ordered marks an operation on a connection that answers in order. If one reply is lost
	// there, no later reply arrives.
	Ordered bool `json:"ordered,omitzero"`
	// Tied marks an operation whose grant (a delivery, a lock, credit) ends when
	// its Link closes.
	Tied bool `json:"tied,omitzero"`
	// Assignment says that Items lists all the partitions that Member has from now on, even if
	// it is empty. In a reply the group assigns them. In a request the member states them.
	Assignment bool `json:"assignment,omitzero"`
	// Forged marks a reply or a Close that the proxy made up, to carry out an
	// action. The broker knows nothing of it.
	Forged bool `json:"forged,omitzero"`

	// Refusal and Code are the error in a reply or a Close: Refusal in our terms, and Code in
	// the protocol's. An error that concerns only some Items is set on those.
	Refusal Refusal `json:"refusal,omitzero"`
	Code    string  `json:"code,omitzero"`
	// Uncertain marks an error after which the broker may have done the work all the same.
	Uncertain bool `json:"uncertain,omitzero"`

	// Fresh marks a Fed event whose messages test the client's recovery.
	Fresh bool `json:"fresh,omitzero"`
	// Expired marks a Released event whose hold gave up waiting.
	Expired bool `json:"expired,omitzero"`
	// Status is how a process ended, such as "exit status 1", and empty for success.
	Status string `json:"status,omitzero"`
	// Supervised marks an Exited event after which the client is started again.
	Supervised bool `json:"supervised,omitzero"`
	// Embedded marks a Started event whose client runs inside a test, and not as a
	// process. It has finished when it is Done.
	Embedded bool `json:"embedded,omitzero"`
	// Version is that of a driver's SDK, and Settings holds what the driver
	// changed from the SDK's defaults.
	Version  string            `json:"version,omitzero"`
	Settings map[string]string `json:"settings,omitzero"`
	// Note is a remark of ours, or a driver's. It never quotes the wire.
	Note string `json:"note,omitzero"`

	Items []Item `json:"items,omitzero"`

	// Can lists what the protocol is able to do to this event. A fault fires only if Can
	// allows its action, and the protocol must carry out whatever it lists.
	Can Ability `json:"-"`
	// Along says that this event is in the same protocol message as the event that Behind
	// names. Action is then preset to that message's action, and faults may add to it.
	Along bool `json:"-"`
	// Behind is the Seq of an earlier event that this one can't overtake. While that event is
	// held back, so is this one: its Action gets Held and a Gate.
	Behind uint64 `json:"-"`
	// Action is what the faults did, and Faults names those that fired.
	Action Action   `json:"action,omitzero"`
	Faults []string `json:"faults,omitzero"`

	// The engine sets the remaining fields, for assertions. Origin is the event that Ref
	// names. It is set on the first reply to a request, and on a Released event.
	Origin *Event `json:"-"`
	// Holds is how many of Client's events are delayed or held, as of this event. Polls counts
	// its polls that are sure to get a reply, and Awaits its other such requests.
	Holds  int `json:"-"`
	Polls  int `json:"-"`
	Awaits int `json:"-"`
	// Stuck marks an event on a connection that a fault had already made stop answering.
	Stuck bool `json:"-"`
}

// Item is one message, lock or partition that an event concerns. A reply lists
// the items of its request again, with what the broker said of each.
type Item struct {
	Entity    string `json:"entity,omitzero"`    // when it is not the event's
	Partition string `json:"partition,omitzero"` // or session, message group, leased blob
	// Message identifies a message within its entity, across redeliveries.
	Message string `json:"message,omitzero"`
	// Digest is the digest of the message's body, given when Digests is needed.
	Digest string `json:"digest,omitzero"`
	// Key is the digest of a published message's key or its own id, given with
	// Digest. Two messages with equal bodies and different keys are not the same.
	Key string `json:"key,omitzero"`
	// Carries holds the ids of the fed messages that occur in the body, with spaces
	// between. The engine sets it from Digest.
	Carries string `json:"carries,omitzero"`
	// Attempt is the broker's count of this message's deliveries, from 1.
	Attempt int `json:"attempt,omitzero"`

	// Lock identifies one grant of a lock, lease or receipt within its proxy. A Deliver with
	// an Until grants a lock that a Settle ends. A Subscribe or Claim reply with an Until
	// grants a standing lock, which lasts until it is released or its link closes. Operations
	// that are done under a standing lock name it here.
	Lock string `json:"lock,omitzero"`
	// Next is the name that a renewal gives the lock, when it changes it.
	Next string `json:"next,omitzero"`
	// Until is when the lock truly lapses, in run time. It may lapse as much as
	// Slack later, when the broker's clock is not known exactly. On a publish, or
	// a settlement that gives a message back, it is when the message can be delivered.
	Until time.Duration `json:"until,omitzero"`
	Slack time.Duration `json:"slack,omitzero"`

	// Fixed marks a lock that can't be renewed.
	Fixed bool `json:"fixed,omitzero"`

	// Offset is a position in a log: where a publish was stored, where a poll or
	// a delivery starts, or the next to read in a commit. Count is how many
	// messages the item spans, when it is more than one.
	Offset int64 `json:"offset,omitzero"`
	Count  int   `json:"count,omitzero"`
	// Producer and Sequence identify a publish that the broker deduplicates.
	Producer string `json:"producer,omitzero"`
	Sequence int64  `json:"sequence,omitzero"`

	// Owner and ETag are a partition's, as listed or as claimed.
	Owner string `json:"owner,omitzero"`
	ETag  string `json:"etag,omitzero"`
	// NextOwner has asked for the partition, and gets it when Owner lets go.
	NextOwner string `json:"next_owner,omitzero"`

	// Refusal and Code are the error of this item alone. On a request, LockLost
	// says that the client names a lock which it cannot hold here.
	Refusal Refusal `json:"refusal,omitzero"`
	Code    string  `json:"code,omitzero"`
	// Uncertain is the event's Uncertain, for this item alone.
	Uncertain bool `json:"uncertain,omitzero"`
}

// Is reports whether e is the given side of the given operation on the wire.
func (e *Event) Is(op Op, side Side) bool {
	return e.Kind == Traffic && e.Op == op && e.Side == side
}

// EntityOf returns the entity that one of e's items belongs to.
func (e *Event) EntityOf(item *Item) string {
	if item.Entity != "" {
		return item.Entity
	}
	return e.Entity
}

// RefusalOf returns the error that applies to one of e's items, if any.
func (e *Event) RefusalOf(item *Item) (Refusal, string) {
	if item.Refusal != Accepted {
		return item.Refusal, item.Code
	}
	return e.Refusal, e.Code
}

// Refused reports whether e or any of its items carries an error.
func (e *Event) Refused() bool {
	for i := range e.Items {
		if e.Items[i].Refusal != Accepted {
			return true
		}
	}
	return e.Refusal != Accepted
}

// Reaches reports whether e is forwarded to the other peer. It may arrive late, twice, edited
// or with its times shifted.
func (e *Event) Reaches() bool {
	switch e.Action.Verb {
	case Drop, Fake, Refuse, Detach, Disconnect:
		return false
	case Throttle:
		return e.Side == Reply
	default:
		return true
	}
}
