package assertions

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{
		Name:    "finishes",
		Summary: "Fails when a client is still running when the run's duration is up.",
		New:     func() Assertion { return &finishes{} },
	})
}

// finishes checks that every client ends by itself within the run's duration.
//
// It fails for each client that is still running when the duration is up. It passes when all the
// clients have finished. It is inconclusive when a fault was still delaying a client at that time,
// or when the run ended earlier and not every client had finished.
type finishes struct{}

func (*finishes) Start() Judge { return &finishJudge{running: map[int]*process{}} }

type finishJudge struct {
	ledger
	running map[int]*process
	exits   int
}

type process struct {
	lastFault, lastRequest uint64
	heldBack               int
	embedded               bool
	// stalledUntil is when the last finite wait that was imposed on the client ends.
	stalledUntil time.Duration
}

func (j *finishJudge) Observe(e *wire.Event) {
	switch p := j.running[e.Client]; {
	case e.Kind == wire.Started:
		j.running[e.Client] = &process{embedded: e.Embedded}
	case e.Kind == wire.Due:
		for _, client := range slices.Sorted(maps.Keys(j.running)) {
			j.judgeStillRunning(client, e)
		}
	case p == nil:
	case e.Kind == wire.Exited, e.Kind == wire.Done && p.embedded:
		delete(j.running, e.Client)
		j.exits++
	default:
		p.observe(e)
	}
}

func (p *process) observe(e *wire.Event) {
	if len(e.Faults) > 0 {
		p.lastFault = e.Seq
	}
	if e.Kind == wire.Traffic && e.Side == wire.Request && e.Op != wire.Heartbeat {
		p.lastRequest = e.Seq
	}
	p.heldBack = e.Holds
	if wait := imposedWait(e); wait < wire.Forever {
		p.stalledUntil = max(p.stalledUntil, e.At+wait)
	}
}

func (j *finishJudge) judgeStillRunning(client int, due *wire.Event) {
	p := j.running[client]
	if p.heldBack > 0 || p.stalledUntil > due.At {
		j.unsure("A fault was still holding client %d up when the duration ended. Lengthen the duration.", client)
		return
	}
	j.fail(Finding{
		Summary: fmt.Sprintf("Client %d was still running after %s.", client, units.Seconds(due.At)),
		Cause:   "still-running",
		Events:  evidence(p.lastFault, p.lastRequest, due.Seq),
		Advice:  "Give every call a timeout. If the client is only slow, lengthen the duration.",
	})
}

func (j *finishJudge) Result(time.Duration) Result {
	return j.result(when(j.exits > 0 && len(j.running) == 0, "Every client finished in time."),
		"The run ended before its duration was up, and no client had to finish.")
}
