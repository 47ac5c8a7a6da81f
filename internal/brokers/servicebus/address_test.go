package servicebus

import (
	"strings"
	"testing"
)

func FuzzAddress(f *testing.F) {
	for _, text := range []string{"$cbs", "amqps://host/Orders/$DeadLetterQueue", "t/Subscriptions/s/$management", "h/ConsumerGroups/$Default/Partitions/0"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if a, err := parseAddress(text); err == nil && !strings.Contains(strings.ToLower(text), a.entity) {
			t.Errorf("%q names the entity %q", text, a.entity)
		}
	})
}
