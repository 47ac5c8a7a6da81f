package assertions

import (
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "client-exit",
		Summary: "Fails when a client exits by itself with a status other than 0. Every run of a command has it.",
		New:     func() Assertion { return &clientExit{} },
	})
}

// clientExit checks the exit status of the client processes.
//
// It fails when a client exits with an error and skewproxy did not stop it. It passes when a
// command was run and no client did so. It is inconclusive when no command was run. The run also
// reports a failure as inconclusive if it has faults and none of them fired.
type clientExit struct{}

func (*clientExit) Start() Judge { return &exitJudge{} }

type exitJudge struct {
	ledger
	started   bool
	lastFault uint64
}

func (j *exitJudge) Observe(e *wire.Event) {
	switch {
	case len(e.Faults) > 0:
		j.lastFault = e.Seq
	case e.Kind == wire.Started:
		j.started = !e.Embedded
	case e.Kind == wire.Exited && e.Status != "" && !e.Supervised:
		j.fail(Finding{
			Summary: fmt.Sprintf("Client %d ended by itself with %s.", e.Client, e.Status),
			Cause:   "crashed",
			Events:  evidence(j.lastFault, e.Seq),
			Advice:  "Its output should say why.",
		})
	}
}

func (j *exitJudge) Result(time.Duration) Result {
	return j.result(when(j.started, "No client exited with an error."), "No command was run.")
}
