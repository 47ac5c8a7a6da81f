package azuretable

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"time"
)

// object is a JSON object's values, by name. Each is part of the bytes that the
// object was read from, so that a time can be shifted in place.
type object map[string][]byte

var errNotJSON = errors.New("it is not a JSON object")

func readObject(text []byte) (object, error) {
	values := object{}
	if err := walk(text, '{', func(name string, value []byte) { values[name] = value }); err != nil {
		return nil, err
	}
	return values, nil
}

// walk visits the values of an object or an array.
func walk(text []byte, opening json.Delim, visit func(name string, value []byte)) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if token, err := decoder.Token(); err != nil || token != opening {
		return errNotJSON
	}
	var value json.RawMessage
	for decoder.More() {
		var name string
		if opening == '{' {
			token, _ := decoder.Token() // Decode meets the same error
			name, _ = token.(string)
		}
		if decoder.Decode(&value) != nil {
			return errNotJSON
		}
		end := int(decoder.InputOffset())
		visit(name, text[end-len(value):end])
	}
	if _, err := decoder.Token(); err != nil {
		return errNotJSON
	}
	return nil
}

// readRows reads a query's result, or a single row.
func readRows(body []byte) (rows []object, err error) {
	outer, err := readObject(body)
	if err != nil || !bytes.HasPrefix(outer["value"], []byte("[")) {
		return []object{outer}, err
	}
	var bad error
	err = walk(outer["value"], '[', func(_ string, value []byte) {
		row, err := readObject(value)
		rows = append(rows, row)
		if err != nil {
			bad = err
		}
	})
	return rows, errors.Join(err, bad)
}

// text returns a string, which is empty for a value that is null or left out.
// It returns false for a value of another type.
func (o object) text(name string) (value string, ok bool) {
	ok = o[name] == nil || json.Unmarshal(o[name], &value) == nil
	return value, ok
}

// has reports whether there is a value other than null.
func (o object) has(name string) bool { return o[name] != nil && string(o[name]) != "null" }

// key returns nil unless the object has both keys of a row.
func (o object) key() *rowKey {
	partition, partitionOK := o.text("PartitionKey")
	row, rowOK := o.text("RowKey")
	if !partitionOK || !rowOK || !o.has("PartitionKey") || !o.has("RowKey") {
		return nil
	}
	return &rowKey{partition, row}
}

const wholeSeconds = "2006-01-02T15:04:05"

// parseTime reads an Edm.DateTime. One with no zone is in UTC.
func parseTime(text string) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	}
	return time.Parse(wholeSeconds, text)
}

var quotedTime = regexp.MustCompile(`^"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.(\d{1,9}))?)`)

// shift adds to the times in the named columns. Each keeps its length and its zone,
// so no length that frames it changes. A date that stands for never or always stays.
func (o object) shift(by time.Duration, names ...string) {
	for _, name := range names {
		found := quotedTime.FindSubmatch(o[name])
		if found == nil {
			continue
		}
		t, err := time.Parse(wholeSeconds, string(found[1]))
		if err != nil || t.Year() <= 1970 || t.Year() >= 9000 {
			continue
		}
		layout := strings.TrimSuffix(wholeSeconds+"."+strings.Repeat("0", len(found[2])), ".")
		unit := time.Second
		for range found[2] {
			unit /= 10
		}
		copy(found[1], t.Add(by.Round(unit)).Format(layout))
	}
}
