package wire

// Kind tells traffic from the other things that happen in a run.
type Kind uint8

// The kinds of event.
const (
	Traffic  Kind = iota // an operation on the wire
	Released             // the delayed or held event Ref goes on; Expired says that its hold gave up
	Stalled              // the network stalls Conn for Wait; the protocol's relay does not see it
	Blind                // Conn is relayed without being decoded. With a Refusal, skewproxy itself ended it. Note says why
	Clock                // a remote broker's clock is Ahead of ours, give or take Within
	Setup                // Entity was filled with Count messages; Items lists its partitions, if it has any
	Declared             // every client makes the Promise named in Native
	Started              // Client's process began
	Exited               // Client's process ended by itself, with Status
	Due                  // the run's duration is up
	Stopping             // judging ends, and the clients are told to stop

	// A driver's reports. A call is a Request and a Reply that refers to it, with
	// Op, Native for the SDK's name for it, and an item for its message. A Reply
	// has Code "failed" or "unknown" unless the call succeeded. A Reply with no
	// Ref is something that the SDK told its caller unasked: a Deliver, or a failure.
	Call
	Ready       // the driver's SDK is Native, at Version
	Unsupported // the driver can't do this workload; Note says why
	Done        // the driver finished its workload
	Broken      // the driver broke the contract; Note says how

	Workload   // a driver is to do Op, a Publish or a Settle, on Count messages; 0 is until it is stopped. Its handler takes Wait
	Fed        // Count messages were put in Entity, past the faults; Items lists their partitions or sessions. Wait is how long the user's producer took, if it fed them
	Recovering // the faults are over, or will not change any more
	Audit      // Entity holds Items, read back after the event Ref; a long list takes several events
	Gap        // skewproxy itself did not run for the last Wait
	Unanswered // the broker has said nothing for Wait, though it owes a reply to the event Ref
	Signalled  // a fault sent Client's process Action.Signal, because of the event Ref
	Verified   // the user's own check ended with Status; Note is set instead if it could not run
	Met        // the scenario's until is met
)

var kindNames = []string{
	"traffic", "released", "stalled", "blind", "clock", "setup", "declared", "started", "exited", "due", "stopping",
	"call", "ready", "unsupported", "done", "broken",
	"workload", "fed", "recovering", "audit", "gap", "unanswered", "signalled", "verified", "met",
}

// Op is what an operation does, in terms that hold for every broker.
type Op uint8

// The operations.
const (
	Other     Op = iota // known only by its Native name
	Connect             // a connection is accepted
	Auth                // credentials or a token are presented
	Subscribe           // attach a receiver, start a consumer, join a group
	Publish             // send messages, or write data
	Poll                // ask for messages, or grant credit
	Deliver             // a message, or a run of a log's messages, goes to the client
	Drain               // use up or give back credit
	Renew               // extend a lock, lease or visibility timeout
	Settle              // complete, ack, delete, commit, abandon
	List                // read metadata, ownership or a listing
	Claim               // take or give up a lease or a partition
	Heartbeat           // show that the client is alive
	Close               // end a link, a group membership or a connection
	Transact            // commit Txn (Complete), abort it (Abandon), or take it over and abort what is open (Acquire)
)

var opNames = []string{
	"other", "connect", "auth", "subscribe", "publish", "poll", "deliver",
	"drain", "renew", "settle", "list", "claim", "heartbeat", "close", "transact",
}

// Side is the direction of an event.
type Side uint8

// The sides. The zero Side is neither.
const (
	Request Side = iota + 1 // from the client
	Reply                   // to the client
)

var sideNames = []string{"", "request", "reply"}

// Outcome is what a settlement or a claim asks for.
type Outcome uint8

// The outcomes.
const (
	Complete   Outcome = iota + 1 // remove the message, or commit past it
	Abandon                       // give it back after trying it
	DeadLetter                    // move it to the dead-letter queue, or discard it
	Defer                         // set it aside until it is asked for
	Release                       // give back a message untried, or a lease or a partition
	Acquire                       // take a lease or a partition, or renew the claim to it
	Break                         // end another's lease
)

var outcomeNames = []string{"", "complete", "abandon", "dead-letter", "defer", "release", "acquire", "break"}

// Scope is how much a Close, a Detach or a Move concerns.
type Scope uint8

// The scopes.
const (
	ScopeLink       Scope = iota + 1 // a link or a channel; its unsettled messages go with it
	ScopeSession                     // an AMQP 1.0 session; each of its links gets a Close of its own
	ScopeConsumer                    // a consumer; what it was given can still be settled
	ScopeGroup                       // a group membership, or its coordinator
	ScopePartition                   // a partition's leader
	ScopeConnection                  // observed once, when the socket has closed
)

var scopeNames = []string{"", "link", "session", "consumer", "group", "partition", "connection"}

// How is a way to end a connection.
type How uint8

// The ways.
const (
	ByReset   How = iota + 1 // a TCP reset
	ByClose                  // an orderly close
	BySilence                // nothing more passes either way, and nobody is told
)

var howNames = []string{"", "reset", "close", "silence"}

// Refusal is the kind of error that a broker answered with.
type Refusal uint8

// The refusals.
const (
	Accepted     Refusal = iota // no error
	Failed                      // an error of no other kind
	LockLost                    // the lock, lease or receipt no longer holds, or its message is gone
	Conflict                    // someone else has it, or its ETag has changed
	Busy                        // try again later
	Moved                       // ask another broker, or join the group again
	Unauthorized                // the token or the session has expired, or does not allow it
)

var refusalNames = []string{"", "failed", "lock-lost", "conflict", "busy", "moved", "unauthorized"}

// Promise is something that a scenario declares of its clients, because the wire
// can't show it.
type Promise string

// The promises.
const (
	KeepsPublishing      Promise = "keeps-publishing"
	NeverPauses          Promise = "never-pauses"
	ConsumesUntilStopped Promise = "consumes-until-stopped"
	SettlesAll           Promise = "settles-all"
)

// Choices lists the promises.
func (Promise) Choices() []string {
	return []string{string(KeepsPublishing), string(NeverPauses), string(ConsumesUntilStopped), string(SettlesAll)}
}
