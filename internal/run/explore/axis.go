package explore

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/settings"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

// Axis is a parameter to search. Its values are whole numbers of steps, which
// keeps them round.
type Axis struct {
	Name      string
	low, high int64
	// precision is how close, in steps, the two sides of an edge must come.
	precision int64
	// A step is 10 to the power of scale: seconds, if timed.
	scale int
	timed bool
}

// maxSteps keeps every value exact.
const maxSteps = 1e15

// ParseAxis reads NAME=LOW..HIGH. With no precision, it is a hundredth of the range.
func ParseAxis(text, precision string) (Axis, error) {
	name, span, _ := strings.Cut(text, "=")
	first, second, ranged := strings.Cut(span, "..")
	if name = strings.TrimSpace(name); name == "" || !ranged {
		return Axis{}, errors.New("--param: write NAME=LOW..HIGH, such as skew=0s..60s")
	}
	a := Axis{Name: name, timed: !isNumber(first) || !isNumber(second)}
	low, lowErr := a.read(first)
	high, highErr := a.read(second)
	if err := errors.Join(lowErr, highErr); err != nil {
		return a, fmt.Errorf("--param: %w", err)
	}
	if low >= high {
		return a, fmt.Errorf("--param: %q does not rise; put the lower value first", span)
	}
	gap := (high - low) / 100
	if precision != "" {
		var err error
		if gap, err = a.read(precision); err != nil || gap <= 0 {
			return a, errors.New("--precision: write a value above 0, of the same kind as the range")
		}
	}
	return a, a.divide(low, high, min(gap, high-low), !a.timed && !strings.ContainsAny(first+second+precision, ".%"))
}

func isNumber(text string) bool {
	_, err := settings.ParseNumber(strings.TrimSpace(text))
	return err == nil
}

func (a *Axis) read(text string) (float64, error) {
	if !a.timed {
		return settings.ParseNumber(strings.TrimSpace(text))
	}
	d, err := units.ParseDuration(text)
	return d.Seconds(), err
}

func (a *Axis) divide(low, high, gap float64, whole bool) error {
	const rounding = 1e-6
	a.scale = max(int(math.Floor(math.Log10(gap/2))), -9)
	if whole {
		a.scale = 0
	}
	for a.scale > -9 && (a.offGrid(low, rounding) || a.offGrid(high, rounding)) {
		a.scale--
	}
	step := math.Pow10(a.scale)
	if max(math.Abs(low), math.Abs(high))/step > maxSteps {
		return errors.New("--param: the range has too many steps; narrow it, or raise --precision")
	}
	a.low, a.high, a.precision = int64(math.Round(low/step)), int64(math.Round(high/step)), max(int64(gap/step+rounding), 1)
	if a.low == a.high {
		return errors.New("--param: the range is too narrow to search")
	}
	return nil
}

func (a *Axis) offGrid(value, rounding float64) bool {
	steps := value / math.Pow10(a.scale)
	return math.Abs(steps-math.Round(steps)) > rounding
}

// format writes a value as a scenario would.
func (a Axis) format(steps int64) string {
	value := float64(steps) * math.Pow10(a.scale)
	if a.timed {
		return time.Duration(math.Round(value * 1e9)).String()
	}
	return strconv.FormatFloat(value, 'f', max(0, -a.scale), 64)
}
