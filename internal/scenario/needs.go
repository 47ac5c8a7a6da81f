package scenario

import (
	"slices"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/run/driver"
)

// Need is something that a client must do for a scenario to mean anything.
type Need string

// The needs.
const (
	NeedConsumer         Need = "consumer"
	NeedPublisher        Need = "publisher"
	NeedAcknowledgements Need = "acknowledgements"
	NeedConfirms         Need = "confirms"
	NeedIdempotence      Need = "idempotence"
	NeedTransactions     Need = "transactions"
	NeedSessions         Need = "sessions"
	NeedCheckpoints      Need = "checkpoints"
	NeedBatches          Need = "batches"
	NeedTokens           Need = "tokens"
	NeedCopies           Need = "copies"
	NeedSlowHandler      Need = "slow-handler"
	NeedFailingHandler   Need = "failing-handler"
	NeedDriver           Need = "driver"
)

// needs describes each need, in words that follow "It needs".
var needs = []struct {
	name Need
	text string
}{
	{NeedConsumer, "a client that consumes"},
	{NeedPublisher, "a client that publishes"},
	{NeedAcknowledgements, "a consumer that acknowledges or commits"},
	{NeedConfirms, "a publisher that waits for the broker's answer"},
	{NeedIdempotence, "a publisher whose retries the broker can deduplicate"},
	{NeedTransactions, "a client that uses transactions"},
	{NeedSessions, "a client that uses sessions or message groups"},
	{NeedCheckpoints, "a consumer with a checkpoint store"},
	{NeedBatches, "a client that sends or settles several messages in one request"},
	{NeedTokens, "a client whose tokens or sessions last a few minutes at most"},
	{NeedCopies, "several copies of the command at once"},
	{NeedSlowHandler, "a handler that outlasts the scenario's lock or timeout"},
	{NeedFailingHandler, "a handler that fails on the second message"},
	{NeedDriver, "a driver"},
}

// Choices lists the needs.
func (Need) Choices() (names []string) {
	for _, need := range needs {
		names = append(names, string(need.name))
	}
	return names
}

// Text describes the need, in words that follow "It needs".
func (n Need) Text() string {
	for _, need := range needs {
		if need.name == n {
			return need.text
		}
	}
	return string(n)
}

// AllNeeds returns what the scenario lists under needs, and what follows from its
// other keys: the client's role, sessions and copies.
func (s *Scenario) AllNeeds() (all []Need) {
	has := map[Need]bool{
		NeedCopies:   s.Clients > 1,
		NeedSessions: slices.ContainsFunc(s.Setup, func(setup brokers.Setup) bool { return setup.Session != "" }),
	}
	for _, need := range s.Needs {
		has[need] = true
	}
	if !has[NeedConsumer] && !has[NeedPublisher] {
		has[NeedPublisher] = s.Driver.Workload.Role == driver.Produce
		has[NeedConsumer] = s.Driver.Workload.Role == driver.Consume ||
			!has[NeedPublisher] && slices.ContainsFunc(s.Setup, func(setup brokers.Setup) bool { return setup.Messages > 0 })
	}
	for _, need := range needs {
		if has[need.name] {
			all = append(all, need.name)
		}
	}
	return all
}

// ProcessFaults lists the types of the scenario's faults that signal a client's process.
func (s *Scenario) ProcessFaults() (types []string) {
	for _, f := range s.Faults {
		if f.Signals() {
			types = append(types, f.Type)
		}
	}
	return types
}

// Signals reports whether the fault acts on a client's process, which skewproxy must then have started.
func (f Fault) Signals() bool {
	_, signals := f.Settings.(interface{ Signals() })
	return signals
}
