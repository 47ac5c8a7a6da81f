package assertions

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "single-owner",
		Summary: "Fails when two clients believe that they hold one lease or own one partition.",
		Needs:   wire.Leases,
		New:     func() Assertion { return &singleOwner{Grace: 2 * time.Second} },
	})
}

// singleOwner checks that no two clients act as the owner of one lease or partition. A broker never
// has two real owners, so it judges what the clients believe: what each was told, and whether it
// then acts as the owner. Leases, ownership records and group assignments each have their own
// judge.
//
// It fails when two clients act as the owner for longer than Grace, or both win the same claim. It
// passes when clients competed and that never happened. It is inconclusive when no two clients
// competed, or when the wire can't show whether a displaced owner stopped working.
type singleOwner struct {
	Grace time.Duration `yaml:"grace" doc:"How long two beliefs may overlap, which allows for requests that were already on their way."`
}

func (s *singleOwner) Start() Judge {
	return ownerJudges{newLeaseJudge(s.Grace), newRecordJudge(s.Grace), newPartitionJudge(s.Grace)}
}

// ownerJudges gives the worst verdict of those judges that had something to judge.
type ownerJudges []Judge

func (all ownerJudges) Observe(e *wire.Event) {
	for _, j := range all {
		j.Observe(e)
	}
}

func (all ownerJudges) Result(now time.Duration) Result {
	var sum ledger
	var passed []string
	for _, j := range all {
		switch r := j.Result(now); {
		case r.Verdict == Fail:
			sum.findings = slices.Concat(sum.findings, r.Findings)
		case r.Verdict == Pass:
			passed = append(passed, r.Reason)
		case !r.Empty:
			sum.doubt = cmp.Or(sum.doubt, r.Reason)
		}
	}
	return sum.result(strings.Join(passed, " "), "No two clients competed for a lease or a partition. Run with clients: 2, both asking for the same one.")
}

func (all ownerJudges) Pending(since time.Duration) (last time.Duration) {
	for _, j := range all {
		if waiter, ok := j.(Waiter); ok {
			last = max(last, waiter.Pending(since))
		}
	}
	return last
}
