// Package units reads and writes quantities as people do.
package units

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// MaxDuration bounds a duration either way, so that sums of them can't overflow.
const MaxDuration = 10 * 365 * 24 * time.Hour

var (
	unitWord     = regexp.MustCompile(`\s*([a-zµμ]+)\s*`)
	decimalComma = regexp.MustCompile(`\d,\d`)
	unitNames    = map[string]string{
		"msec": "ms", "millis": "ms", "millisecond": "ms", "milliseconds": "ms",
		"sec": "s", "secs": "s", "second": "s", "seconds": "s",
		"min": "m", "mins": "m", "minute": "m", "minutes": "m",
		"hr": "h", "hour": "h", "hours": "h",
	}
)

// ParseDuration reads a duration with its unit: 1.5s, 500 ms, 1m30s, 2 minutes.
// Only zero may go without one.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.Join(strings.Fields(text), " ")
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		if n == 0 {
			return 0, nil
		}
		return 0, fmt.Errorf("%q has no unit; write %sms or %ss", text, text, text)
	}
	if decimalComma.MatchString(text) {
		return 0, fmt.Errorf("%q has a comma, which could mean two things; write 1.5s or 1500s", text)
	}
	clean := unitWord.ReplaceAllStringFunc(strings.ToLower(strings.ReplaceAll(text, "−", "-")), func(word string) string {
		word = strings.TrimSpace(word)
		if unit, ok := unitNames[word]; ok {
			return unit
		}
		return word
	})
	d, err := time.ParseDuration(clean)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration; write one like 500ms, 1.5s or 2m", text)
	}
	if d.Abs() > MaxDuration {
		return 0, fmt.Errorf("%q is over the limit of ten years", text)
	}
	return d, nil
}

// Seconds writes a time or a duration for a finding: 15.0s, or 1ms when it is
// too short to show that way.
func Seconds(d time.Duration) string {
	if d != 0 && d.Abs() < 100*time.Millisecond {
		return d.Round(10 * time.Microsecond).String()
	}
	return strconv.FormatFloat(d.Seconds(), 'f', 1, 64) + "s"
}

// Count writes a number with its noun: 1 message, 2 messages, 3 deliveries.
func Count[N ~int | ~int64 | ~uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if stem, ok := strings.CutSuffix(noun, "ry"); ok {
		noun = stem + "rie"
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
