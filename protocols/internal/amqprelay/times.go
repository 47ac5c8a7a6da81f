package amqprelay

import (
	"iter"
	"time"

	amqp "github.com/skewproxy/skewproxy/internal/codec/amqp10"
)

// Times outside these years stand for "never" or "not set", whatever the clock.
const (
	firstYear = 1971
	lastYear  = 9000
)

// Real reports whether t is a moment, and no stand-in for the lack of one.
func Real(t time.Time) bool {
	year := t.UTC().Year()
	return year >= firstYear && year <= lastYear
}

// Moment returns a timestamp, and whether v is one that is Real.
func Moment(v amqp.Value) (time.Time, bool) {
	t, ok := v.Time()
	return t, ok && Real(t)
}

// ShiftTime moves v in place if it is a Moment.
func ShiftTime(v amqp.Value, by time.Duration) {
	if t, ok := Moment(v); ok {
		v.Patch(t.UnixMilli() + by.Milliseconds())
	}
}

// ShiftMessage moves a message's times in place. The application's own
// properties and the body are left alone.
func ShiftMessage(m *amqp.Message, by time.Duration) {
	for v := range mayBeTimes(m) {
		ShiftTime(v, by)
	}
}

// HasTimes reports whether ShiftMessage would change m.
func HasTimes(m *amqp.Message) bool {
	for v := range mayBeTimes(m) {
		if _, ok := Moment(v); ok {
			return true
		}
	}
	return false
}

func mayBeTimes(m *amqp.Message) iter.Seq[amqp.Value] {
	return func(yield func(amqp.Value) bool) {
		for _, section := range [...]amqp.Value{m.Annotations, m.DeliveryAnnotations, m.Properties} {
			for v := range section.Elements() {
				if !yield(v) {
					return
				}
			}
		}
	}
}
