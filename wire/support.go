package wire

// Feature is a set of concepts that a protocol shows in its events, and that an
// assertion may need.
type Feature uint16

// The features.
const (
	Operations   Feature = 1 << iota // traffic is decoded into operations
	Locks                            // deliveries or claims lapse
	Redeliveries                     // a message comes back until it is settled
	Throttles                        // replies say how long to back off
	Ownership                        // partitions are listed and claimed
	Leases                           // one holder at a time holds a lease
	// Digests gives each published or delivered message an item with a Digest. That costs
	// time, so protocols do it only while something needs it.
	Digests
	Transactions // publishes and settlements can be committed together
	Tokens       // credentials expire
)

// Has reports whether f includes all of g.
func (f Feature) Has(g Feature) bool { return f&g == g }

// Support is what a protocol declares of itself. Validation, the list command
// and the matrix in the docs all read it.
type Support struct {
	Features Feature
	// Requests and Replies give the most that Event.Can may hold for each operation.
	Requests, Replies map[Op]Ability
	// Scopes lists what Detach can end and what Move can move.
	Scopes []Scope
}

// Abilities returns the most that faults can do to one side of an operation. Any
// connection can be dropped, cut or delayed as it is accepted.
func (s Support) Abilities(op Op, side Side) Ability {
	switch {
	case side == Reply:
		return s.Replies[op]
	case op == Connect:
		return s.Requests[op] | CanDrop | CanDisconnect | CanDelay
	default:
		return s.Requests[op]
	}
}
