package settings

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

// IsScalar reports whether a type is written as a single value.
func IsScalar(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct, reflect.Slice, reflect.Map:
		return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	default:
		return t.Kind() != reflect.Pointer
	}
}

func (v Value) storeScalar(to reflect.Value, signed bool) error {
	if v.Node.Kind != yaml.ScalarNode {
		return v.Errorf("found %s where a single value is needed", v.kind())
	}
	text := strings.TrimSpace(v.Node.Value)
	if choices := choicesOf(to.Type()); choices != nil {
		choice, ok := Choose(text, choices)
		if !ok {
			return v.Errorf("unknown value %q; %s", text, Suggest(text, choices))
		}
		text = choice
	}
	if err := parse(text, to); err != nil {
		return v.Errorf("%s", err)
	}
	if negative := to.CanInt() && to.Int() < 0 || to.CanFloat() && to.Float() < 0; negative && !signed {
		return v.Errorf("%q is negative; write 0 or more", text)
	}
	return nil
}

func parse(text string, to reflect.Value) error {
	switch target := to.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *time.Duration:
		d, err := units.ParseDuration(text)
		*target = d
		return err
	}
	switch {
	case to.Kind() == reflect.String:
		to.SetString(text)
		return nil
	case to.Kind() == reflect.Bool:
		return parseBool(text, to)
	case to.CanFloat():
		f, err := ParseNumber(text)
		to.SetFloat(f)
		return err
	case to.CanInt() || to.CanUint():
		return parseWhole(text, to)
	default:
		return fmt.Errorf("a %s can't be set", to.Type())
	}
}

func parseBool(text string, to reflect.Value) error {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		to.SetBool(true)
	case "false", "no", "off":
		to.SetBool(false)
	default:
		return fmt.Errorf("%q is neither true nor false; write one of them", text)
	}
	return nil
}

// ParseNumber reads a finite number or a percentage.
func ParseNumber(text string) (float64, error) {
	digits, percent := strings.CutSuffix(text, "%")
	f, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return 0, fmt.Errorf("%q is not a number; write one like 0.25 or 25%%", text)
	}
	if percent {
		f /= 100
	}
	return f, nil
}

// needlessFraction is what a JSON writer adds to a whole number. Three zeros
// could be a thousand.
var needlessFraction = regexp.MustCompile(`\.00?$`)

func parseWhole(text string, to reflect.Value) error {
	digits := strings.ReplaceAll(needlessFraction.ReplaceAllString(text, ""), "_", "")
	if to.CanUint() {
		if n, err := strconv.ParseUint(digits, 10, to.Type().Bits()); err == nil {
			to.SetUint(n)
			return nil
		}
	} else if n, err := strconv.ParseInt(digits, 10, to.Type().Bits()); err == nil {
		to.SetInt(n)
		return nil
	}
	return fmt.Errorf("%q is not a whole number in range; write one like 3 or 15000", text)
}
