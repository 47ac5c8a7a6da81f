package faults

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

// Span is a duration, or a uniform range of them written as 1ms..20ms.
type Span struct{ Min, Max time.Duration }

// Draw picks a duration in the span.
func (s Span) Draw(rng *rand.Rand) time.Duration {
	if s.Min == s.Max {
		return s.Min
	}
	return s.Min + time.Duration(rng.Int64N(int64(s.Max-s.Min)+1))
}

// MarshalText writes the span as a scenario would.
func (s Span) MarshalText() ([]byte, error) {
	if s.Min == s.Max {
		return []byte(s.Min.String()), nil
	}
	return fmt.Appendf(nil, "%s..%s", s.Min, s.Max), nil
}

// UnmarshalText reads a duration or a range.
func (s *Span) UnmarshalText(text []byte) (err error) {
	low, high, ranged := strings.Cut(string(text), "..")
	if !ranged {
		high = low
	}
	if s.Min, err = units.ParseDuration(low); err != nil {
		return err
	}
	if s.Max, err = units.ParseDuration(high); err != nil {
		return err
	}
	if s.Min > s.Max {
		return fmt.Errorf("%q runs backwards; write %s..%s", text, s.Max, s.Min)
	}
	return nil
}
