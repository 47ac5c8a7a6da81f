package amqprelay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
	"github.com/skewproxy/skewproxy/wire"
)

// FieldType is the AMQP type of a field that the fault edit can change.
type FieldType string

// The types.
const (
	TypeString    FieldType = "string"
	TypeSymbol    FieldType = "symbol"
	TypeBinary    FieldType = "binary"
	TypeBoolean   FieldType = "boolean"
	TypeUbyte     FieldType = "ubyte"
	TypeUint      FieldType = "uint"
	TypeInt       FieldType = "int"
	TypeLong      FieldType = "long"
	TypeTimestamp FieldType = "timestamp"
)

// The sections of a message, as an edit names them.
const (
	headerSection      = "header"
	annotationSection  = "annotations"
	propertySection    = "properties"
	applicationSection = "application-properties"
)

// listFields has the fields of the header and the properties, by the specification's names.
var listFields = map[string]struct {
	index int
	kind  FieldType
}{
	"header.durable":                  {amqp.HeaderDurable, TypeBoolean},
	"header.priority":                 {amqp.HeaderPriority, TypeUbyte},
	"header.ttl":                      {amqp.HeaderTTL, TypeUint},
	"header.first-acquirer":           {amqp.HeaderFirstAcquirer, TypeBoolean},
	"header.delivery-count":           {amqp.HeaderDeliveryCount, TypeUint},
	"properties.message-id":           {amqp.PropertiesMessageID, TypeString},
	"properties.user-id":              {amqp.PropertiesUserID, TypeBinary},
	"properties.to":                   {amqp.PropertiesTo, TypeString},
	"properties.subject":              {amqp.PropertiesSubject, TypeString},
	"properties.reply-to":             {amqp.PropertiesReplyTo, TypeString},
	"properties.correlation-id":       {amqp.PropertiesCorrelationID, TypeString},
	"properties.content-type":         {amqp.PropertiesContentType, TypeSymbol},
	"properties.content-encoding":     {amqp.PropertiesContentEncoding, TypeSymbol},
	"properties.absolute-expiry-time": {amqp.PropertiesAbsoluteExpiryTime, TypeTimestamp},
	"properties.creation-time":        {amqp.PropertiesCreationTime, TypeTimestamp},
	"properties.group-id":             {amqp.PropertiesGroupID, TypeString},
	"properties.group-sequence":       {amqp.PropertiesGroupSequence, TypeUint},
	"properties.reply-to-group-id":    {amqp.PropertiesReplyToGroupID, TypeString},
}

// Annotations lists the message annotations that a kind of broker has, with their
// types. When it is nil, an edit may name any, and its value is a string.
type Annotations map[string]FieldType

// CheckEdit says why an edit of a delivered message can't be made, or returns nil.
func (a Annotations) CheckEdit(natives []string, edit wire.Edit) error {
	if len(natives) > 0 && !slices.Contains(natives, "transfer") {
		return errors.New("only a delivered message can be edited; match op: deliver")
	}
	return a.apply(&amqp.Message{}, edit)
}

// apply makes an edit. With an error it leaves m as it was.
func (a Annotations) apply(m *amqp.Message, edit wire.Edit) error {
	name, key, _ := strings.Cut(edit.Field, ".")
	section := map[string]*amqp.Value{
		headerSection: &m.Header, annotationSection: &m.Annotations, propertySection: &m.Properties, applicationSection: &m.ApplicationProperties,
	}[name]
	kind := a.typeOf(name, key)
	switch {
	case section != nil && name == edit.Field && edit.Remove:
		*section = amqp.Value{}
		return nil
	case section != nil && name == edit.Field:
		return fmt.Errorf("%s is a whole section; name one of its fields after a dot, or write remove: true", name)
	case kind == "":
		return a.unknown(edit.Field)
	}
	value, err := kind.parse(edit)
	if err != nil {
		return err
	}
	switch field, inList := listFields[edit.Field]; {
	case inList:
		*section = section.With(field.index, value)
	case edit.Remove:
		*section = section.Delete(key)
	case name == annotationSection:
		*section = section.Put(amqp.Symbol(key), value)
	default:
		*section = section.Put(amqp.String(key), value)
	}
	return nil
}

// typeOf returns the type of a field, or "" if there is no such field.
func (a Annotations) typeOf(section, key string) FieldType {
	switch {
	case key == "":
		return ""
	case section == annotationSection && a != nil:
		return a[key]
	case section == annotationSection || section == applicationSection:
		return TypeString
	}
	return listFields[section+"."+key].kind
}

func (a Annotations) unknown(field string) error {
	_, key, _ := strings.Cut(field, ".")
	choices := slices.Sorted(maps.Keys(listFields))
	for _, name := range slices.Sorted(maps.Keys(a)) {
		choices = append(choices, annotationSection+"."+name)
	}
	choices = append(choices, applicationSection+"."+cmp.Or(key, "NAME"))
	if a == nil {
		choices = append(choices, annotationSection+"."+cmp.Or(key, "NAME"))
	}
	cure := settings.Suggest(field, choices)
	if !strings.HasSuffix(cure, "?") {
		cure = "use one of " + strings.Join(choices, ", ")
	}
	return fmt.Errorf("a message has no field %q; %s", field, cure)
}

// parse returns an edit's value, which is null if the field is removed.
func (t FieldType) parse(edit wire.Edit) (amqp.Value, error) {
	if edit.Remove || edit.Value == "null" {
		return amqp.Value{}, nil
	}
	value, err := t.fromText(edit.Value)
	if err != nil && t == TypeTimestamp {
		return value, fmt.Errorf("%s is a time such as 2030-01-02T15:04:05Z, and %q is not", edit.Field, edit.Value)
	} else if err != nil {
		return value, fmt.Errorf("%s has the type %s, which can't hold %q", edit.Field, t, edit.Value)
	}
	return value, nil
}

func (t FieldType) fromText(text string) (amqp.Value, error) {
	switch t {
	case TypeSymbol:
		return amqp.Symbol(text), nil
	case TypeBinary:
		return amqp.Binary([]byte(text)), nil
	case TypeBoolean:
		b, err := strconv.ParseBool(text)
		return amqp.Bool(b), err
	case TypeUbyte:
		n, err := strconv.ParseUint(text, 10, 8)
		return amqp.Ubyte(uint8(n)), err
	case TypeUint:
		n, err := strconv.ParseUint(text, 10, 32)
		return amqp.Uint(uint32(n)), err
	case TypeInt:
		n, err := strconv.ParseInt(text, 10, 32)
		return amqp.Int(int32(n)), err
	case TypeLong:
		n, err := strconv.ParseInt(text, 10, 64)
		return amqp.Long(n), err
	case TypeTimestamp:
		moment, err := time.Parse(time.RFC3339, text)
		return amqp.Timestamp(moment), err
	}
	return amqp.String(text), nil
}

// edited applies the action's edit to a complete delivery, and returns it as one frame. A
// delivery that was aborted, or can't be parsed as a message, stays as it is.
func (c *conn) edited(p *incoming) []amqp.Frame {
	first, last := p.frames[0], p.frames[len(p.frames)-1]
	m, err := amqp.ParseMessage(p.message)
	if err != nil || last.Body.Field(amqp.TransferAborted).Bool() || c.Annotations.apply(&m, p.action.Edit) != nil {
		return p.frames
	}
	first.Body = first.Body.With(amqp.TransferMore, amqp.Bool(false))
	if last.Body.Field(amqp.TransferSettled).Bool() {
		first.Body = first.Body.With(amqp.TransferSettled, amqp.Bool(true))
	}
	first.Payload = m.Append(nil)
	return []amqp.Frame{first}
}
