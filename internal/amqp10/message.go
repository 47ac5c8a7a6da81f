package amqp10

import (
	"fmt"
	"iter"
)

// BatchFormat is the message format of a Service Bus or Event Hubs batch: each
// data section holds a whole message.
const BatchFormat = 0x80013700

// Message is a view of a message's sections. A section that is not there is
// absent. One that is set without a descriptor gets its own when encoded.
type Message struct {
	Header                Value
	DeliveryAnnotations   Value
	Annotations           Value
	Properties            Value
	ApplicationProperties Value
	// Rest is the body sections and the footer, as they are encoded.
	Rest []byte
}

func (m *Message) section(kind Kind) *Value {
	switch kind {
	case Header:
		return &m.Header
	case DeliveryAnnotations:
		return &m.DeliveryAnnotations
	case MessageAnnotations:
		return &m.Annotations
	case Properties:
		return &m.Properties
	}
	return &m.ApplicationProperties
}

// ParseMessage finds the sections that come before the body, and reads no
// further: b may be only the first frame's share of a long message. With an
// error, the sections before the bad one are still set, and Rest holds the others.
//
// Sections out of the specification's order are accepted, as some SDKs write them,
// and Append puts them in order.
func ParseMessage(b []byte) (Message, error) {
	m := Message{Rest: b}
	for len(m.Rest) > 0 {
		kind, err := sectionKind(m.Rest)
		if err != nil || kind >= Data {
			return m, err
		}
		section, rest, err := Split(m.Rest)
		if err != nil {
			return m, err
		}
		if !m.section(kind).absent() {
			return m, fmt.Errorf("%w: a message has two %s sections", ErrMalformed, kind)
		}
		*m.section(kind), m.Rest = section, rest
	}
	return m, nil
}

// sectionKind reads the descriptor of the section that b begins with.
func sectionKind(b []byte) (Kind, error) {
	if b[0] == codeDescribed {
		if _, _, err := Split(b[1:]); err != nil {
			return Unknown, err
		}
		if kind := (Value{codeDescribed, b[1:]}).Kind(); kind >= Header && kind <= Footer {
			return kind, nil
		}
	}
	return Unknown, fmt.Errorf("%w: a message holds a value that is no section", ErrMalformed)
}

// Append appends m's encoding to b.
func (m Message) Append(b []byte) []byte {
	for kind := Header; kind <= ApplicationProperties; kind++ {
		switch section := *m.section(kind); {
		case section.absent():
		case section.code == codeDescribed:
			b = section.Append(b)
		default:
			b = Describe(kind, section).Append(b)
		}
	}
	return append(b, m.Rest...)
}

// Body yields the data, amqp-sequence or amqp-value sections. It stops at one
// that is cut short.
func (m Message) Body() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for section, rest, err := Split(m.Rest); err == nil; section, rest, err = Split(rest) {
			if kind := section.Kind(); kind >= Data && kind <= AMQPValue && !yield(section) {
				return
			}
		}
	}
}

// BodyParts returns the bytes of each body section: its content if that is
// binary or text, and otherwise its encoding.
func (m Message) BodyParts() (parts [][]byte) {
	for section := range m.Body() {
		content := section.Bytes()
		if content == nil {
			content = section.Append(nil)
		}
		parts = append(parts, content)
	}
	return parts
}

// Value returns the content of the first body section, or the absent value.
func (m Message) Value() Value {
	for section := range m.Body() {
		return section.inner()
	}
	return Value{}
}

// ValueBody returns the Rest of a message whose body is the amqp-value v.
func ValueBody(v Value) []byte { return Describe(AMQPValue, v).Append(nil) }

// DataBody returns the Rest of a message whose body is one data section.
func DataBody(b []byte) []byte { return Describe(Data, Binary(b)).Append(nil) }
