package shape

import (
	"bytes"
	"reflect"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Message is a request or a response, with its version set.
type Message interface {
	AppendTo([]byte) []byte
	IsFlexible() bool
}

// Layout is the wire format of one version of a message. kmsg allocates a list as
// soon as it has read the length, at up to a hundred bytes for each on the wire,
// so a large frame is measured with its layout first.
type Layout struct {
	flexible bool
	root     element
}

// element is a field, or what a list holds.
type element struct {
	kind  kind
	size  int       // of a fixed element
	inner []element // a struct's fields, or a list's one element
}

type kind uint8

const (
	absent kind = iota // not in this version, or among the tags
	fixed
	text
	blob
	list
	record
	nullable // a record behind a byte that says whether it is there
)

// LayoutOf works the layout out from how kmsg encodes changes to msg, which must
// be new. kmsg declares the fields in the order of the wire.
func LayoutOf(msg Message) *Layout {
	return &Layout{msg.IsFlexible(), prober{msg}.record(Root(msg).value)}
}

type prober struct{ msg Message }

func (p prober) encode() []byte { return p.msg.AppendTo(nil) }

func (p prober) record(v reflect.Value) element {
	found := element{kind: record}
	for field, value := range v.Fields() {
		if field.Name == "UnknownTags" || v.Addr().Interface() == any(p.msg) && field.Name == "Version" || !field.IsExported() {
			continue
		}
		original := reflect.New(field.Type).Elem()
		original.Set(value)
		if e := p.field(value); e.kind != absent {
			found.inner = append(found.inner, e)
		}
		value.Set(original)
	}
	return found
}

// field finds the wire format of v by changing it and comparing the encodings. A tagged field
// is recognised because it is encoded only when it differs from its default.
func (p prober) field(v reflect.Value) element {
	switch t := v.Type(); {
	case t.Kind() == reflect.Struct:
		if e := p.record(v); len(e.inner) > 0 {
			return e
		}
	case t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct:
		v.Set(withDefaults(t.Elem()).Addr())
		if e := p.record(v.Elem()); len(e.inner) > 0 {
			return element{kind: nullable, inner: e.inner}
		}
	case t.Kind() == reflect.String || t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice:
		return p.sized(v)
	default:
		before := p.encode()
		change(v)
		if after := p.encode(); len(after) == len(before) && !bytes.Equal(after, before) {
			return element{kind: fixed, size: int(t.Size())}
		}
	}
	return element{}
}

// sized probes a string, bytes or a list.
func (p prober) sized(v reflect.Value) element {
	var lengths [3]int
	for _, n := range []int{0, 2, 1} {
		resize(v, n)
		lengths[n] = len(p.encode())
	}
	step := lengths[1] - lengths[0]
	switch t := v.Type(); {
	case step == 0 || step != lengths[2]-lengths[1]:
		return element{}
	case t.Kind() != reflect.Slice:
		return element{kind: text}
	case t.Elem().Kind() == reflect.Uint8:
		return element{kind: blob}
	case t.Elem().Kind() == reflect.Struct:
		return element{kind: list, inner: []element{p.record(v.Index(0))}}
	default:
		return element{kind: list, inner: []element{p.field(v.Index(0))}}
	}
}

func resize(v reflect.Value, n int) {
	switch t, letters := v.Type(), "xx"[:n]; {
	case n == 0:
		v.SetZero()
	case t.Kind() == reflect.String:
		v.SetString(letters)
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.ValueOf(&letters))
	default:
		v.Set(reflect.MakeSlice(t, n, n))
		for i := range n {
			v.Index(i).Set(withDefaults(t.Elem()))
		}
	}
}

func withDefaults(t reflect.Type) reflect.Value {
	v := reflect.New(t)
	if d, ok := v.Interface().(interface{ Default() }); ok {
		d.Default()
	}
	return v.Elem()
}

func change(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.Kind() == reflect.Array:
		change(v.Index(0))
	case v.CanInt():
		v.SetInt(v.Int() ^ 1)
	case v.CanUint():
		v.SetUint(v.Uint() ^ 1)
	case v.CanFloat():
		v.SetFloat(v.Float() + 1)
	}
}

// Measure returns the size of the message at the start of src, without allocating.
// It fails when the message is malformed, or its lists have over most entries. Each
// byte of a tag counts as one.
func (l *Layout) Measure(src []byte, most int) (size int, ok bool) {
	m := measurer{kbin.Reader{Src: src}, l.flexible, most}
	m.skip(&l.root)
	return len(src) - len(m.Src), m.valid()
}

type measurer struct {
	kbin.Reader
	flexible bool
	left     int
}

func (m *measurer) valid() bool { return m.Ok() && m.left >= 0 }

func (m *measurer) skip(e *element) {
	switch e.kind {
	case fixed:
		m.Span(e.size)
	case text, blob:
		m.Span(m.length(e.kind))
	case list:
		n := m.length(list)
		for m.left -= n; n > 0 && m.valid(); n-- {
			m.skip(&e.inner[0])
		}
	case nullable, record:
		if e.kind == nullable && m.Int8() == -1 {
			return
		}
		for i := range e.inner {
			m.skip(&e.inner[i])
		}
		m.skipTags()
	}
}

// length reads that of a string, of bytes or of a list. A null has 0.
func (m *measurer) length(of kind) int {
	switch {
	case m.flexible:
		return max(int(m.Uvarint())-1, 0)
	case of == text:
		return max(int(m.Int16()), 0)
	default:
		return max(int(m.Int32()), 0)
	}
}

func (m *measurer) skipTags() {
	if !m.flexible {
		return
	}
	for n := m.Uvarint(); n > 0 && m.valid(); n-- {
		m.Uvarint()
		m.left -= 1 + len(m.Span(int(m.Uvarint())))
	}
}
