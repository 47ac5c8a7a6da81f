package settings

import (
	"encoding"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// Field is one key of a settings struct.
type Field struct {
	Key, Doc string
	Required bool
	Signed   bool // it may be negative
	// Value is the field itself: its type, and its default until it is decoded.
	Value reflect.Value
}

// Describe lists the keys of the struct that target points to, with those of
// the structs that it embeds.
func Describe(target any) []Field {
	if target == nil {
		return nil
	}
	return describe(reflect.Indirect(reflect.ValueOf(target)))
}

func describe(v reflect.Value) []Field {
	if v.Kind() != reflect.Struct {
		return nil
	}
	var fields []Field
	for i := range v.NumField() {
		f := v.Type().Field(i)
		switch key, options, _ := strings.Cut(f.Tag.Get("yaml"), ","); {
		case key == "" && (f.Anonymous || options == "inline"):
			fields = append(fields, describe(v.Field(i))...)
		case key != "" && key != "-":
			fields = append(fields, Field{key, f.Tag.Get("doc"), f.Tag.Get("required") == "true", f.Tag.Get("signed") == "true", v.Field(i)})
		}
	}
	return fields
}

// Element returns the type of the field's values, past any pointer or list.
func (f Field) Element() reflect.Type {
	t := f.Value.Type()
	for !IsScalar(t) && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) {
		t = t.Elem()
	}
	return t
}

// Choices lists the values that the field may take, or is nil when it is no enum.
func (f Field) Choices() []string { return choicesOf(f.Element()) }

// Default is the field's present value as a scenario would write it, or "" when it is zero.
func (f Field) Default() string {
	if f.Value.IsZero() || !IsScalar(f.Element()) {
		return ""
	}
	return fmt.Sprint(encode(f.Value))
}

func choicesOf(t reflect.Type) []string {
	if enum, ok := reflect.TypeAssert[interface{ Choices() []string }](reflect.New(t)); ok {
		return enum.Choices()
	}
	return nil
}

// Encode returns the keys of the structs that targets point to, as Decode would
// read them back. It leaves out what is zero, unless the key is required.
func Encode(targets ...any) map[string]any {
	keys := map[string]any{}
	for _, target := range targets {
		for _, f := range Describe(target) {
			if f.Required || !f.Value.IsZero() {
				keys[f.Key] = encode(f.Value)
			}
		}
	}
	return keys
}

// EncodeOver is Encode, but also writes each zero that takes the place of one of the defaults.
func EncodeOver(target, defaults any) map[string]any {
	keys, fields := Encode(target), Describe(target)
	for i, f := range Describe(defaults) {
		if !f.Value.IsZero() {
			keys[f.Key] = encode(fields[i].Value)
		}
	}
	return keys
}

func encode(v reflect.Value) any {
	if v = reflect.Indirect(v); !v.IsValid() {
		return nil
	}
	switch value := v.Interface().(type) {
	case time.Duration:
		return value.String()
	case encoding.TextMarshaler:
		text, _ := value.MarshalText() // ours never fail
		return string(text)
	}
	switch v.Kind() {
	case reflect.Struct:
		return Encode(v.Interface())
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = encode(v.Index(i))
		}
		return items
	case reflect.Map:
		keys := map[string]any{}
		for key, value := range v.Seq2() {
			keys[key.String()] = encode(value)
		}
		return keys
	default:
		return v.Interface()
	}
}
