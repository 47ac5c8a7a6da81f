package amqprelay

import (
	"time"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
)

// Times outside these stand for "never" or "not set", whatever the clock.
var (
	earliest = time.Date(1971, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(9001, 1, 1, 0, 0, 0, 0, time.UTC)
)

// Real reports whether t is an actual time, and not a placeholder for "never" or "not set".
func Real(t time.Time) bool { return !t.Before(earliest) && t.Before(latest) }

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

// timedSections returns the sections whose timestamps are on a peer's clock. The
// application's own properties and the body are not among them.
func timedSections(m *amqp.Message) [3]amqp.Value {
	return [...]amqp.Value{m.Annotations, m.DeliveryAnnotations, m.Properties}
}

// ShiftMessage moves a message's times in place.
func ShiftMessage(m *amqp.Message, by time.Duration) {
	for _, section := range timedSections(m) {
		for v := range section.Elements() {
			ShiftTime(v, by)
		}
	}
}

// HasTimes reports whether ShiftMessage would change m.
func HasTimes(m *amqp.Message) bool {
	if m.Annotations.IsNull() && m.DeliveryAnnotations.IsNull() && m.Properties.IsNull() {
		return false
	}
	for _, section := range timedSections(m) {
		for v := range section.Elements() {
			if _, ok := Moment(v); ok {
				return true
			}
		}
	}
	return false
}
