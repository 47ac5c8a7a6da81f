package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/wire"
)

// maxInFlight tracks, for each connection, the publishes whose answer has not
// reached the client. It fails as soon as there are more than Max.
type maxInFlight struct {
	Max int `yaml:"max" doc:"How many publishes may wait for an answer on one connection."`
}

// Start returns a judge that has seen nothing.
func (m *maxInFlight) Start() assertions.Judge {
	return &inFlightJudge{limit: m.Max, waiting: map[uint64]map[uint64]bool{}}
}

type inFlightJudge struct {
	limit, most int
	waiting     map[uint64]map[uint64]bool // by connection, the Seq of each request
	findings    []assertions.Finding
}

// Observe follows publishes and their answers. A delayed answer counts when it is released.
func (j *inFlightJudge) Observe(e *wire.Event) {
	switch {
	case len(j.findings) > 0: // a failure is final
	case e.Is(wire.Publish, wire.Request) && !e.OneWay:
		j.sent(e)
	case e.Is(wire.Publish, wire.Reply) && !e.Action.Kept():
		j.answered(e)
	case e.Kind == wire.Released && e.Origin != nil && e.Origin.Is(wire.Publish, wire.Reply):
		j.answered(e.Origin)
	case e.Op == wire.Close && e.Scope == wire.ScopeConnection:
		delete(j.waiting, e.Conn)
	}
}

func (j *inFlightJudge) sent(e *wire.Event) {
	if j.waiting[e.Conn] == nil {
		j.waiting[e.Conn] = map[uint64]bool{}
	}
	requests := j.waiting[e.Conn]
	requests[e.Seq] = true
	j.most = max(j.most, len(requests))
	if len(requests) > j.limit {
		j.findings = append(j.findings, assertions.Finding{
			Summary: fmt.Sprintf("%d publishes were waiting for an answer, and the limit is %d.", len(requests), j.limit),
			Cause:   "too-many-in-flight",
			Events:  slices.Sorted(maps.Keys(requests)),
			Advice:  "Limit the number of sends that run at once.",
		})
	}
}

func (j *inFlightJudge) answered(reply *wire.Event) {
	if reply.Reaches() {
		delete(j.waiting[reply.Conn], reply.Ref)
	}
}

// Result never passes a client that published nothing.
func (j *inFlightJudge) Result(time.Duration) assertions.Result {
	switch {
	case len(j.findings) > 0:
		return assertions.Result{Verdict: assertions.Fail, Findings: j.findings}
	case j.most == 0:
		return assertions.Result{Verdict: assertions.Inconclusive, Reason: "No publish asked for an answer.", Empty: true}
	default:
		return assertions.Result{Verdict: assertions.Pass, Reason: fmt.Sprintf("The most in flight was %d.", j.most)}
	}
}
