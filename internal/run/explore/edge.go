package explore

import (
	"maps"
	"slices"

	"github.com/skewproxy/skewproxy/assertions"
)

// score counts the runs at one value.
type score struct{ passes, failures, runs int }

// chart is what is known of a parameter, and decides what to probe next.
type chart struct {
	Axis
	scores map[int64]score
}

func (c *chart) add(value int64, verdict assertions.Verdict) {
	s := c.scores[value]
	switch s.runs++; verdict {
	case assertions.Pass:
		s.passes++
	case assertions.Fail:
		s.failures++
	}
	c.scores[value] = s
}

func (c *chart) values() []int64 { return slices.Sorted(maps.Keys(c.scores)) }

func (c *chart) sound(value int64) bool {
	return c.scores[value].passes > 0 && c.scores[value].failures == 0
}

func (c *chart) fails(value int64) bool { return c.scores[value].failures > 0 }

// edge is where passing turns to failing. It lists the values from the last that
// always passed to the first that never did, or else the first that ever failed.
type edge []int64

func (e edge) good() int64 { return e[0] }
func (e edge) bad() int64  { return e[len(e)-1] }

// edges returns the edges on either side of the longest stretch of sound values.
func (c *chart) edges() (found []edge) {
	values, anchor := c.values(), c.anchor()
	if anchor < 0 {
		return nil
	}
	below := slices.Clone(values[:anchor+1])
	slices.Reverse(below)
	for _, path := range [][]int64{below, values[anchor:]} {
		if e := c.edgeAlong(path); e != nil {
			found = append(found, e)
		}
	}
	return found
}

// anchor returns the index of a value in the widest stretch without a failure, or -1.
func (c *chart) anchor() int {
	values := c.values()
	best, widest, start := -1, int64(-1), -1
	for i, value := range values {
		if c.fails(value) {
			start = -1
		} else if c.sound(value) {
			if start < 0 {
				start = i
			}
			if value-values[start] > widest {
				best, widest = start, value-values[start]
			}
		}
	}
	return best
}

func (c *chart) edgeAlong(path []int64) edge {
	first := slices.IndexFunc(path, c.fails)
	if first < 0 {
		return nil
	}
	good := first - 1
	for !c.sound(path[good]) {
		good--
	}
	always := slices.IndexFunc(path[first:], func(value int64) bool { return c.fails(value) && c.scores[value].passes == 0 })
	return path[good : first+max(always, 0)+1]
}

// next returns about n values to probe, or none when the search is over: first a
// spread, then values inside each edge until it is sharp, then its two sides again.
func (c *chart) next(n int) (values []int64) {
	if len(c.scores) == 0 {
		return slices.Concat([]int64{c.low}, between(c.low, c.high, max(n, 5)-2), []int64{c.high})
	}
	edges, gaps := c.edges(), [][2]int64{}
	for _, e := range edges {
		gaps = append(gaps, [2]int64{e[0], e[1]}, [2]int64{e[len(e)-2], e.bad()})
	}
	gaps = slices.DeleteFunc(slices.Compact(gaps), func(gap [2]int64) bool { return max(gap[0]-gap[1], gap[1]-gap[0]) <= c.precision })
	for _, gap := range gaps {
		values = append(values, between(min(gap[0], gap[1]), max(gap[0], gap[1]), max(n/len(gaps), 1))...)
	}
	if len(values) > 0 {
		return values
	}
	for _, e := range edges {
		for _, value := range []int64{e.good(), e.bad()} {
			values = append(values, slices.Repeat([]int64{value}, max(0, confirmations-c.scores[value].runs))...)
		}
	}
	return values
}

// between spreads at most n values evenly, strictly between low and high.
func between(low, high int64, n int) (values []int64) {
	parts := min(int64(n)+1, high-low)
	for i := int64(1); i < parts; i++ {
		values = append(values, low+(high-low)/parts*i+(high-low)%parts*i/parts)
	}
	return values
}
