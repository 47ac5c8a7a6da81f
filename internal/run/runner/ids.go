package runner

import (
	"math/rand/v2"
	"slices"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/scenario"
)

// IDPrefix returns a new prefix for the ids of a run's messages, or "" for a scenario
// in which m1, m2 and so on will do. It does not use the seed, since a service's
// database may outlive a run that is repeated.
func IDPrefix(sc *scenario.Scenario) string {
	if !slices.ContainsFunc(sc.Setup, func(s brokers.Setup) bool { return s.Late || s.Given() }) &&
		!slices.ContainsFunc(sc.Assertions, func(a judge.Spec) bool { return a.Type == "forwards" || a.Type == verifyAssertion }) {
		return ""
	}
	prefix := []byte("sk")
	for range 8 {
		prefix = append(prefix, byte('a'+rand.IntN(26)))
	}
	return string(prefix)
}
