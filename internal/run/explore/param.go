package explore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
)

// Param searches a parameter for the value at which the client begins to fail.
// When ctx ends, the result says what is known so far.
func Param(ctx context.Context, axis Axis, o Options) (Result, error) {
	s := paramSearch{lab: newLab(o), chart: chart{axis, map[int64]score{}}, probes: map[int64][]report.Run{}}
	err := s.search(ctx)
	if ctx.Err() != nil {
		err = nil
	}
	return s.result(), errors.Join(err, s.Runner.Pool.Close())
}

type paramSearch struct {
	*lab
	chart
	probes map[int64][]report.Run
}

func (s *paramSearch) search(ctx context.Context) error {
	for round := 1; ; round++ {
		values := s.next(s.Parallel)
		if len(values) == 0 || round > 1 && time.Now().After(s.deadline) {
			return nil
		}
		if err := s.probe(ctx, round, values); err != nil {
			return err
		}
	}
}

func (s *paramSearch) probe(ctx context.Context, round int, values []int64) error {
	var trials []trial
	var texts []string
	for _, value := range values {
		text := s.format(value)
		sc, err := scenario.Parse(s.Source, s.with(s.Name, text))
		if err != nil {
			return fmt.Errorf("with %s=%s: %w", s.Name, text, err)
		}
		trials, texts = append(trials, trial{s.Name + "=" + text, sc}), append(texts, text)
	}
	s.Say(fmt.Sprintf("Round %d: %s at %s", round, s.Name, strings.Join(texts, ", ")))
	runs, err := s.runAll(ctx, trials, false)
	for i, run := range runs {
		if run.Verdict != "" {
			s.add(values[i], run.Verdict)
			s.probes[values[i]] = append(s.probes[values[i]], run)
		}
	}
	return err
}

func (s *paramSearch) result() Result {
	var runs []report.Run
	for _, value := range s.values() {
		runs = append(runs, s.probes[value]...)
	}
	r := Result{Report: report.New(runs...)}
	for _, e := range s.edges() {
		proof := s.failureAt(e.bad())
		r.Proofs, r.Conclusions = append(r.Proofs, proof), append(r.Conclusions, s.state(e, proof.Failure().Type))
	}
	if len(r.Proofs) == 0 {
		s.concludeWithoutEdge(&r)
	} else if len(s.next(s.Parallel)) > 0 {
		r.Conclusions = append(r.Conclusions, "The search ended before this was confirmed.")
	}
	return r
}

func (s *paramSearch) failureAt(value int64) report.Run {
	return s.probes[value][slices.IndexFunc(s.probes[value], func(run report.Run) bool { return run.Verdict == assertions.Fail })]
}

func (s *paramSearch) concludeWithoutEdge(r *Result) {
	span := fmt.Sprintf("%s that was tried, from %s to %s", s.Name, s.format(s.low), s.format(s.high))
	var conclusion string
	switch first := slices.IndexFunc(s.values(), s.fails); {
	case first >= 0:
		r.Proofs, conclusion = []report.Run{s.failureAt(s.values()[first])}, "The client passes at no "+span+"."
	case r.Verdict == assertions.Pass && len(s.next(s.Parallel)) == 0 && s.sound(s.low) && s.sound(s.high):
		conclusion = "The client passes at every " + span + "."
	default:
		r.Verdict, conclusion = assertions.Inconclusive, "No run failed, but there is no verdict for some "+span+"."
	}
	r.Conclusions = []string{conclusion}
}

// outcomes words how a client passes and fails an assertion, where there is a plainer way than those two verbs.
var outcomes = map[string][2]string{
	"lock-renewal":        {"keeps its lock", "loses it"},
	"idle-hang":           {"keeps working", "hangs"},
	"ownership-converges": {"balances its partitions", "fails to"},
	"redelivery-loop":     {"removes its messages", "loops"},
}

func (s *paramSearch) state(e edge, assertion string) string {
	words, ok := outcomes[assertion]
	if !ok {
		words = [2]string{"passes", "fails " + assertion}
	}
	reach, beyond := "up to", "from"
	if e.bad() < e.good() {
		reach, beyond = "down to", "at and below"
	}
	if s.scores[e.bad()].passes > 0 {
		words[1] = "sometimes " + words[1]
	}
	text := fmt.Sprintf("The client %s %s %s of %s, %s %s %s.", words[0], reach, s.format(e.good()), s.Name, words[1], beyond, s.format(e.bad()))
	if len(e) > 2 {
		text += " In between, runs disagree or have no verdict."
	}
	return text
}
