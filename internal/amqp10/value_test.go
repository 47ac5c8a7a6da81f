package amqp10

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"pgregory.net/rapid"
)

// pair is one value as we build it, and as go-amqp decodes it.
type pair struct {
	ours   Value
	theirs any
}

func scalar[T any](g *rapid.Generator[T], build func(T) Value) *rapid.Generator[pair] {
	return rapid.Map(g, func(x T) pair { return pair{build(x), x} })
}

func array[T any](g *rapid.Generator[T], build func(T) Value) *rapid.Generator[pair] {
	return scalar(rapid.SliceOfN(g, 1, 40), func(xs []T) Value {
		var items []Value
		for _, x := range xs {
			items = append(items, build(x))
		}
		return Array(items...)
	})
}

func values(depth int) *rapid.Generator[pair] {
	text := rapid.Map(rapid.IntRange(0, 300), func(n int) string { return strings.Repeat("s", n) })
	times := rapid.Map(rapid.Int64Range(0, 1<<42), time.UnixMilli)
	kinds := []*rapid.Generator[pair]{
		scalar(rapid.Bool(), Bool), scalar(rapid.Uint8(), Ubyte), scalar(rapid.Uint16(), Ushort),
		scalar(rapid.Uint32(), Uint), scalar(rapid.Uint64(), Ulong), scalar(rapid.Int32(), Int),
		scalar(rapid.Int64(), Long), scalar(text, String), scalar(rapid.SliceOfN(rapid.Byte(), 1, 300), Binary),
		scalar(times, Timestamp), array(times, Timestamp), array(text, String),
		array(rapid.Int64Min(-128), Long), // in an array, go-amqp cuts lower numbers to one byte
	}
	if depth > 0 {
		kinds = append(kinds, rapid.Map(rapid.SliceOfN(values(depth-1), 1, 5), func(items []pair) pair {
			list, m, theirList, theirMap := List(), Map(), []any{}, map[string]any{}
			for i, item := range items {
				key := strings.Repeat("k", i+1)
				list, m = list.With(i, item.ours), m.Put(String(key), item.ours)
				theirList, theirMap[key] = append(theirList, item.theirs), item.theirs
			}
			return pair{List(list, m), []any{theirList, theirMap}}
		}))
	}
	return rapid.OneOf(kinds...)
}

// same requires that our readers find want in v.
func same(v Value, want any) bool {
	switch want := want.(type) {
	case bool:
		return v.Bool() == want
	case string:
		return v.Is(want)
	case []byte:
		return bytes.Equal(v.Bytes(), want)
	case time.Time:
		got, ok := v.Time()
		return ok && got.Equal(want)
	}
	switch r := reflect.ValueOf(want); {
	case r.CanInt():
		return v.Int() == r.Int()
	case r.CanUint():
		return uint64(v.Int()) == r.Uint()
	case r.Kind() == reflect.Map:
		return !slices.ContainsFunc(r.MapKeys(), func(key reflect.Value) bool { return !same(v.Get(key.String()), r.MapIndex(key).Interface()) })
	default:
		for i := range r.Len() {
			if !same(v.Field(i), r.Index(i).Interface()) {
				return false
			}
		}
		return v.Field(r.Len()).IsNull()
	}
}

func TestValuesAgreeWithGoAMQP(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := values(2).Draw(t, "value")
		var decoded amqp.Message
		if err := decoded.UnmarshalBinary(ValueBody(p.ours)); err != nil || !same(p.ours, decoded.Value) {
			t.Fatalf("go-amqp read %#v, %v", decoded.Value, err)
		}
		encoded, _ := (&amqp.Message{Value: p.theirs}).MarshalBinary()
		m, err := ParseMessage(encoded)
		for _, v := range []Value{p.ours, m.Value()} {
			if err = errors.Join(err, v.Check()); err != nil || !same(v, p.theirs) {
				t.Fatalf("% x does not read as %#v: %v", v.Append(nil), p.theirs, err)
			}
		}
	})
}

func TestPatchChangesOnlyWhatFits(t *testing.T) {
	for _, c := range []struct {
		before string
		n      int64
		after  string // empty if it does not fit
	}{
		{"\x43", 0, "\x43"}, {"\x43", 1, ""},
		{"\x52\x01", 255, "\x52\xff"}, {"\x52\x01", 256, ""}, {"\x52\x01", -1, ""},
		{"\x55\x01", -128, "\x55\x80"}, {"\x55\x01", 128, ""},
		{"\x70\x00\x00\x00\x01", 1<<32 - 1, "\x70\xff\xff\xff\xff"},
		{"\x83\x00\x00\x00\x00\x00\x00\x00\x01", 258, "\x83\x00\x00\x00\x00\x00\x00\x01\x02"},
		{"\xa1\x01a", 0, ""}, {"\x40", 0, ""},
	} {
		b := []byte(c.before)
		v, _, _ := Split(b)
		if ok := v.Patch(c.n); ok != (c.after != "") || ok && string(b) != c.after || !ok && string(b) != c.before {
			t.Errorf("% x patched with %d gave % x, %t", c.before, c.n, b, ok)
		}
	}
}

func TestBadValues(t *testing.T) {
	deep := List()
	for range MaxDepth + 1 {
		deep = List(deep)
	}
	for input, want := range map[string]error{
		"":                     ErrShort,
		"\x70\x00":             ErrShort,
		"\xb0\xff\xff\xff\xff": ErrShort,
		"\xc0\x02\x02\x40":     ErrShort,
		"\x01":                 ErrMalformed,
		"\xc0\x00":             ErrMalformed,
		"\xc0\x03\x01\x40\x40": ErrMalformed,
		"\xc1\x02\x01\x40":     ErrMalformed,
		"\xf0\x00\x00\x00\x05\xff\xff\xff\xff\x40": ErrMalformed,
		strings.Repeat("\x00", 1000):               ErrTooDeep,
		string(deep.Append(nil)):                   ErrTooDeep,
	} {
		v, _, err := Split([]byte(input))
		if err = errors.Join(err, v.Check()); !errors.Is(err, want) {
			t.Errorf("% .20x gave %v, want %v", input, err, want)
		}
	}
}

func TestKindOfEachFormOfDescriptor(t *testing.T) {
	for _, v := range []Value{Describe(Flow, List()), DescribedBy(Ulong(0x13), List()), DescribedBy(Symbol("amqp:flow:list"), List())} {
		if v.Kind().String() != "flow" {
			t.Errorf("% x is %s", v.Append(nil), v.Kind())
		}
	}
	if kind := DescribedBy(Ulong(0x137_0000_0013), List()).Kind(); kind != Unknown {
		t.Errorf("a vendor's descriptor is %s", kind)
	}
}

func TestAzureEncodings(t *testing.T) {
	at := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	if Ticks(at) != 637134336000000000 || !FromTicks(Ticks(at)).Equal(at) {
		t.Errorf("2020 began at %d ticks", Ticks(at))
	}
	if got := SwapGUID([16]byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}); got != [16]byte{3, 2, 1, 0, 5, 4, 7, 6, 8, 9} {
		t.Errorf("got %v", got)
	}
}

// exercise calls every reader on v, and on the first levels within it.
func exercise(v Value, depth int) {
	_, _, _, _ = v.Bool(), v.Bytes(), v.Kind(), v.Get("k")
	_, _ = v.With(1, v), v.Put(String("k"), v)
	_ = new(Fields).Read(v)
	v.Patch(v.Int())
	for e := range v.Elements() {
		if depth > 0 {
			exercise(e, depth-1)
		}
	}
}

func FuzzValue(f *testing.F) {
	for seed := range 20 {
		f.Add(values(2).Example(seed).ours.Append(nil))
	}
	f.Add([]byte("\xe0\x07\x02\x00\x53\x01\x52\x01\x02"))
	f.Fuzz(func(t *testing.T, b []byte) {
		v, rest, err := Split(slices.Clone(b))
		if err != nil {
			return
		}
		_ = v.Check()
		exercise(v, 2)
		if got := append(v.Append(nil), rest...); !bytes.Equal(got, b) {
			t.Fatalf("% x came back as % x", b, got)
		}
	})
}
