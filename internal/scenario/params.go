package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/internal/scenario/settings"
	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

// maxValue bounds one value with its parameters filled in.
const maxValue = 4 << 10

var (
	reference = regexp.MustCompile(`\$\{([^{}]*)(\}?)`)
	paramName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)
	capitals  = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
	// A minus needs spaces round it, since a name may hold one.
	sumSign    = regexp.MustCompile(`\+|\s-\s`)
	factorSign = regexp.MustCompile(`[*/]`)
)

type params map[string]string

// recoveryParams can be set for any scenario. They are the settings of recovers with these names.
var recoveryParams = []string{"within", "patience"}

// substitute fills the parameters into the document, and returns them.
func substitute(root settings.Value, set map[string]string) (params, error) {
	top, err := root.Entries()
	if err != nil {
		return nil, err
	}
	declared, _ := root.Get("params")
	p, err := declare(declared, set)
	if err != nil {
		return nil, err
	}
	for _, e := range top {
		if key := strings.ToLower(e.Name); key != "params" {
			if err := p.fill(e.Value, keptUnder(key)); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

// declare reads the parameters. Each may use those before it.
func declare(v settings.Value, set map[string]string) (params, error) {
	entries, err := v.Entries()
	if err != nil {
		return nil, err
	}
	p := params{"entity": cmp.Or(set["entity"], DefaultEntity)}
	for _, name := range recoveryParams {
		if value, given := set[name]; given {
			p[name] = value
		}
	}
	for _, e := range entries {
		if !paramName.MatchString(e.Name) || e.Value.Node.Kind != yaml.ScalarNode {
			return nil, e.Key.Errorf("a parameter is a name of letters, digits and underscores, with a single value")
		}
		if err := p.fill(e.Value, keepNone); err != nil {
			return nil, err
		}
		value, given := set[e.Name]
		if !given && e.Value.Absent() {
			return nil, e.Key.Errorf("this parameter has no value; give it one, here or with --set %s=VALUE", e.Name)
		}
		if p[e.Name] = strings.TrimSpace(e.Value.Node.Value); given {
			p[e.Name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if _, ok := p[name]; !ok {
			return nil, fmt.Errorf("--set: %w", p.unknown(name))
		}
	}
	return p, nil
}

func (p params) unknown(name string) error {
	return fmt.Errorf("there is no parameter %q; %s", name, settings.Suggest(name, slices.Sorted(maps.Keys(p))))
}

// kept says which references are no parameters, and stay as they are written.
type kept int

const (
	keepNone      kept = iota
	keepVariables      // under env: names in capitals, which the run fills in
	keepInSetup        // under setup: it depends on the next key
	keepID             // in a message: ${id}
	keepAll            // in a shell command
)

func keptUnder(key string) kept {
	return map[string]kept{"env": keepVariables, "setup": keepInSetup}[key]
}

func (k kept) below(key string) kept {
	if k != keepInSetup {
		return k
	}
	return map[string]kept{"body": keepID, "key": keepID, "headers": keepID, "feed": keepAll}[strings.ToLower(key)]
}

func (p params) keeps(k kept, name string) bool {
	_, declared := p[name]
	return k == keepAll || k == keepID && name == "id" || k == keepVariables && !declared && capitals.MatchString(name)
}

// fill replaces the references in and below v.
func (p params) fill(v settings.Value, keep kept) error {
	switch v.Node.Kind {
	case yaml.MappingNode:
		entries, err := v.Entries()
		if err != nil {
			return err
		}
		for _, e := range entries {
			if err := p.fill(e.Value, keep.below(e.Name)); err != nil {
				return err
			}
		}
	case yaml.SequenceNode:
		for _, item := range v.Items() {
			if err := p.fill(item, keep); err != nil {
				return err
			}
		}
	default:
		return p.fillText(v, keep)
	}
	return nil
}

func (p params) fillText(v settings.Value, keep kept) (failure error) {
	grown := 0
	v.Node.Value = reference.ReplaceAllStringFunc(v.Node.Value, func(whole string) string {
		parts := reference.FindStringSubmatch(whole)
		expression := strings.TrimSpace(parts[1])
		if failure != nil || p.keeps(keep, parts[1]) {
			return whole
		}
		value, err := p.evaluate(expression)
		switch grown += len(value); {
		case parts[2] == "":
			failure = v.Errorf("a ${ is never closed; write ${name}")
		case err != nil:
			failure = v.Errorf("%s", err)
		case grown > maxValue:
			failure = v.Errorf("with its parameters filled in, this is over the limit of %d bytes", maxValue)
		}
		return value
	})
	return failure
}

// quantity is a number, or a duration in nanoseconds.
type quantity struct {
	amount float64
	time   int // the power of time in its unit
}

// evaluate gives a parameter's value, or works out sums and products such as 0.7 * interval + 1s.
func (p params) evaluate(expression string) (string, error) {
	if value, ok := p[expression]; ok {
		return value, nil
	}
	q, err := fold(expression, sumSign, func(term string) (quantity, error) { return fold(term, factorSign, p.operand) })
	switch {
	case err != nil:
		return "", err
	case q.time == 0 && !math.IsInf(q.amount, 0) && !math.IsNaN(q.amount):
		return strconv.FormatFloat(math.Round(q.amount*1e9)/1e9, 'f', -1, 64), nil
	case q.time == 1 && math.Abs(q.amount) <= float64(units.MaxDuration):
		return time.Duration(math.Round(q.amount)).String(), nil
	}
	return "", fmt.Errorf("%q gives neither a number nor a duration; write one like ${0.7 * interval}", expression)
}

// fold combines the parts of text between its signs, from the left.
func fold(text string, signs *regexp.Regexp, part func(string) (quantity, error)) (quantity, error) {
	parts := signs.Split(text, -1)
	total, err := part(parts[0])
	for i, sign := range signs.FindAllString(text, -1) {
		next, nextErr := part(parts[i+1])
		if err = cmp.Or(err, nextErr); err == nil {
			total, err = total.combine(strings.TrimSpace(sign), next)
		}
	}
	return total, err
}

func (q quantity) combine(sign string, r quantity) (quantity, error) {
	switch {
	case sign == "*":
		return quantity{q.amount * r.amount, q.time + r.time}, nil
	case sign == "/":
		return quantity{q.amount / r.amount, q.time - r.time}, nil
	case q.time != r.time:
		return q, errors.New("a duration and a bare number can't be added; give the number a unit")
	case sign == "-":
		r.amount = -r.amount
	}
	return quantity{q.amount + r.amount, q.time}, nil
}

func (p params) operand(text string) (quantity, error) {
	text = strings.TrimSpace(text)
	if name, negative := strings.CutPrefix(text, "-"); negative && paramName.MatchString(name) {
		q, err := p.operand(name)
		return quantity{-q.amount, q.time}, err
	}
	if value, ok := p[text]; ok {
		text = value
	} else if paramName.MatchString(text) {
		return quantity{}, p.unknown(text)
	}
	if n, err := settings.ParseNumber(text); err == nil {
		return quantity{n, 0}, nil
	}
	d, err := units.ParseDuration(text)
	return quantity{float64(d), 1}, err
}
