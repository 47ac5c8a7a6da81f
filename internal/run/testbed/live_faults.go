package testbed

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/internal/scenario"
)

// MaxLive bounds the faults of a live testbed, and likewise its assertions.
const MaxLive = 500

// ErrNotFound says that no fault or assertion has a name.
var ErrNotFound = errors.New("not found")

// Armed is a fault or a toxic, with what it has done.
type Armed struct {
	scenario.Fault
	Counts report.Fault
}

// Faults lists the faults, and then the toxics.
func (l *Live) Faults() []Armed {
	l.changing.Lock()
	defer l.changing.Unlock()
	return l.faults()
}

func (l *Live) faults() (all []Armed) {
	specs, tallies := l.Engine.Faults()
	for i, spec := range specs {
		all = append(all, Armed{scenario.Fault{FaultSpec: spec}, tallies[i]})
	}
	for i, tally := range l.toxicTallies() {
		all = append(all, Armed{l.toxics[i], tally})
	}
	return all
}

// AddFault arms a fault or a toxic, on live connections too, and returns its name.
func (l *Live) AddFault(f scenario.Fault) (name string, err error) {
	if f.Signals() {
		return "", needsProcess(f.Type)
	}
	l.changing.Lock()
	defer l.changing.Unlock()
	armed := l.faults()
	if len(armed) >= MaxLive {
		return "", fmt.Errorf("the limit of %d faults is reached; remove one", MaxLive)
	}
	f.Name, err = judge.UniqueName(f.Name, f.Type, func(name string) bool {
		return slices.ContainsFunc(armed, func(a Armed) bool { return a.Name == name })
	})
	if err != nil {
		return "", err
	}
	return f.Name, l.tryArm(f)
}

// tryArm leaves nothing behind when a proxy refuses a toxic.
func (l *Live) tryArm(f scenario.Fault) error {
	l.mu.Lock()
	err := l.arm(f)
	l.mu.Unlock()
	if err != nil {
		l.disarm(f.Name)
	}
	return err
}

// ReplaceFault puts f in place of the fault with its name, with fresh counts.
func (l *Live) ReplaceFault(f scenario.Fault) error {
	if f.Signals() {
		return needsProcess(f.Type)
	}
	l.changing.Lock()
	defer l.changing.Unlock()
	if f.Toxic == nil && l.Engine.ReplaceFault(f.FaultSpec) {
		return nil
	}
	if !l.disarm(f.Name) {
		return ErrNotFound
	}
	return l.tryArm(f)
}

// RemoveFault ends a fault and lets go what it holds. Its counts stay in the result.
func (l *Live) RemoveFault(name string) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	armed := l.faults()
	i := slices.IndexFunc(armed, func(a Armed) bool { return a.Name == name })
	if i < 0 {
		return ErrNotFound
	}
	l.disarm(name)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.removed = append(l.removed, armed[i].Counts); len(l.removed) > MaxLive {
		// Forget one that fired enough, or else one of the many that did not.
		at := max(0, slices.IndexFunc(l.removed, func(f report.Fault) bool { return f.Fired >= f.MinFired }))
		l.removed = slices.Delete(l.removed, at, at+1)
	}
	return nil
}

func (l *Live) disarm(name string) bool {
	if l.Engine.RemoveFault(name) {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.toxics)
	l.toxics = slices.DeleteFunc(l.toxics, func(f scenario.Fault) bool { return f.Name == name })
	if len(l.toxics) == before {
		return false
	}
	for _, p := range l.proxies {
		_ = p.Toxics.Remove(name) // not every proxy has it
	}
	return true
}

// AddAssertion starts an assertion on the events from now on, and returns its name.
func (l *Live) AddAssertion(spec judge.Spec) (name string, err error) {
	l.changing.Lock()
	defer l.changing.Unlock()
	if len(l.Engine.Assertions()) >= MaxLive {
		return "", fmt.Errorf("the limit of %d assertions is reached; remove one", MaxLive)
	}
	return l.Engine.AddAssertion(spec)
}

// ReplaceAssertion starts spec afresh in place of the assertion with its name.
func (l *Live) ReplaceAssertion(spec judge.Spec) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	if !l.Engine.RemoveAssertion(spec.Name) {
		return ErrNotFound
	}
	_, err := l.Engine.AddAssertion(spec)
	return err
}

// RemoveAssertion forgets an assertion and its findings.
func (l *Live) RemoveAssertion(name string) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	if !l.Engine.RemoveAssertion(name) {
		return ErrNotFound
	}
	return nil
}
