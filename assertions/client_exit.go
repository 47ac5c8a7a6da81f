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
