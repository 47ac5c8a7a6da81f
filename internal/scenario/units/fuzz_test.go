package units_test

import (
	"testing"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

func FuzzParseDuration(f *testing.F) {
	for _, text := range []string{"1.5s", "500 ms", "−2 Minutes", "1,5s", "0", "1h30m", "87601h"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := units.ParseDuration(text)
		if err != nil {
			return
		}
		if again, err := units.ParseDuration(d.String()); again != d || d.Abs() > units.MaxDuration {
			t.Errorf("%q gave %s, and that gave %s, %v", text, d, again, err)
		}
	})
}
