package amqp10

import (
	"iter"
	"slices"
)

// cursor steps through a list, a map or an array.
type cursor struct {
	left uint64
	rest []byte
	code byte // an array's element code, otherwise 0
	err  error
}

// maxEmptyElements bounds arrays of nulls and the like, whose elements take no
// bytes, so that a few bytes can't keep a reader busy.
const maxEmptyElements = 255

func (v Value) cursor() cursor {
	if v = v.inner(); v.code < codeList {
		return cursor{}
	}
	width := sizeWidth(v.code)
	if len(v.data) < 2*width {
		return cursor{err: ErrMalformed}
	}
	c := cursor{left: unsigned(v.data[width : 2*width]), rest: v.data[2*width:]}
	if v.code < codeArray || c.left == 0 && len(c.rest) == 0 {
		return c
	}
	for len(c.rest) > 0 && c.rest[0] == codeDescribed {
		if _, c.rest, c.err = Split(c.rest[1:]); c.err != nil {
			return c
		}
	}
	if len(c.rest) == 0 || c.rest[0] < codeUbyte && c.left > maxEmptyElements {
		return cursor{err: ErrMalformed}
	}
	c.code, c.rest = c.rest[0], c.rest[1:]
	return c
}

func (c *cursor) next() (v Value, ok bool) {
	if c.left == 0 || c.err != nil {
		return Value{}, false
	}
	c.left--
	if c.code != 0 {
		v, c.rest, c.err = splitAs(c.code, c.rest)
	} else {
		v, c.rest, c.err = Split(c.rest)
	}
	return v, c.err == nil
}

// Elements yields the items of a list or an array, or a map's keys and values in
// turn. It stops at one that is malformed.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		c := v.cursor()
		for {
			if e, ok := c.next(); !ok || !yield(e) {
				return
			}
		}
	}
}

// Pairs yields a map's keys with their values.
func (v Value) Pairs() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		if v = v.inner(); v.code&^wide != codeMap {
			return
		}
		c := v.cursor()
		for {
			key, _ := c.next()
			if value, ok := c.next(); !ok || !yield(key, value) {
				return
			}
		}
	}
}

// Field returns the element at index i, or the absent value.
func (v Value) Field(i int) Value {
	for e := range v.Elements() {
		if i--; i < 0 {
			return e
		}
	}
	return Value{}
}

// Get returns a map's value for a string or symbol key, or the absent value.
func (v Value) Get(key string) Value {
	for k, value := range v.Pairs() {
		if k.Is(key) {
			return value
		}
	}
	return Value{}
}

// Fields holds the fields of a performative or another composite, by the indexes
// that this package names: Fields{DetachHandle: Uint(1), DetachClosed: Bool(true)}.
type Fields [14]Value

// Read fills f from a list in one pass. Fields past the list's end become absent.
// It fails if v is not a list, or one of the fields is malformed.
func (f *Fields) Read(v Value) error {
	if v = v.inner(); v.code != codeList0 && v.code&^wide != codeList {
		return ErrMalformed
	}
	c := v.cursor()
	for i := range f {
		f[i], _ = c.next()
	}
	return c.err
}

// With returns a copy of a list with x at index i. The descriptor and the other
// fields keep their bytes.
func (v Value) With(i int, x Value) Value {
	items := slices.Collect(v.Elements())
	for len(items) <= i {
		items = append(items, Value{})
	}
	items[i] = x
	return v.Replace(List(items...))
}

// Put returns a copy of a map, or a new one if v is null, with x under a string
// or symbol key. The descriptor and the other entries keep their bytes.
func (v Value) Put(key, x Value) Value {
	var items []Value
	found := false
	for k, value := range v.Pairs() {
		if string(k.Bytes()) == string(key.Bytes()) {
			value, found = x, true
		}
		items = append(items, k, value)
	}
	if !found {
		items = append(items, key, x)
	}
	return v.Replace(Map(items...))
}

// Delete returns a copy of a map without the entry under a string or symbol key.
func (v Value) Delete(key string) Value {
	if v.IsNull() {
		return v
	}
	var items []Value
	for k, value := range v.Pairs() {
		if !k.Is(key) {
			items = append(items, k, value)
		}
	}
	return v.Replace(Map(items...))
}

// Replace returns inner under v's descriptor, if v has one.
func (v Value) Replace(inner Value) Value {
	if descriptor, _ := v.Described(); !descriptor.absent() {
		return DescribedBy(descriptor, inner)
	}
	return inner
}

// Check verifies the structure of v and all within it, down to MaxDepth.
func (v Value) Check() error { return v.check(0) }

func (v Value) check(depth int) error {
	if depth > MaxDepth {
		return ErrTooDeep
	}
	if descriptor, inner := v.Described(); !descriptor.absent() {
		if err := descriptor.check(depth + 1); err != nil {
			return err
		}
		return inner.check(depth + 1)
	}
	c := v.cursor()
	if v.code&^wide == codeMap && c.left%2 != 0 {
		return ErrMalformed
	}
	for e, ok := c.next(); ok; e, ok = c.next() {
		if err := e.check(depth + 1); err != nil {
			return err
		}
	}
	if c.err == nil && len(c.rest) > 0 {
		return ErrMalformed
	}
	return c.err
}
