package sqs

import (
	"bytes"
	"fmt"
)

// maxValues bounds the values in a body, and with that the memory that decoding it
// takes. The largest batch that SQS accepts has about a thousand.
const maxValues = 20_000

var errTooManyValues = fmt.Errorf("it passes the limit of %d values", maxValues)

// checkJSON counts the commas outside strings, and allocates nothing.
func checkJSON(body []byte) error {
	values, quoted := 0, false
	for i := 0; i < len(body) && values <= maxValues; i++ {
		switch c := body[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			values++
		}
	}
	return checkCount(values)
}

// checkSeparated counts the values of a form or of XML, where a separator is escaped in text.
func checkSeparated(body []byte, separator string) error {
	return checkCount(bytes.Count(body, []byte(separator)))
}

func checkCount(values int) error {
	if values > maxValues {
		return errTooManyValues
	}
	return nil
}
