package trace

import (
	"encoding/json"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/wire"
)

// fill gives v a value that is not zero. Of a struct's fields it fills all, or else some.
func fill(t *rapid.T, v reflect.Value, all bool) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).Tag.Get("json") != "-" && (all || rapid.Bool().Draw(t, "set")) {
				fill(t, v.Field(i), all)
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(t, v.Index(0), all)
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"b": "<", "a": ""}))
	case reflect.String:
		v.SetString(rapid.OneOf(rapid.StringN(1, 4, -1), rapid.SampledFrom([]string{"plain", "\xff", "\x7f", "<", ">", "&", `"`, `\`})).Draw(t, "text"))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(rapid.Int64().Draw(t, "number") | 1)
	default:
		v.SetUint(rapid.Uint64().Draw(t, "number") | 1)
	}
}

func TestEveryFieldIsWrittenAsEncodingJSONWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, all := range []bool{true, false} {
			var e wire.Event
			fill(t, reflect.ValueOf(&e).Elem(), all)
			want, err := json.Marshal(&e)
			if got := appendEvent(nil, &e); err != nil || string(got) != string(want) {
				t.Fatalf("does encode.go lack a new field?\n got %s\nwant %s (%v)", got, want, err)
			}
		}
	})
}
