package driver

import (
	"regexp"
	"strings"
	"unicode"
)

// The most characters kept of a name and of an error's text.
const (
	maxName = 80
	maxNote = 200
)

var plainID = regexp.MustCompile(`^m\d{1,12}$`)

// private lists what may be a credential, a body or a path in an SDK's error.
var private = []struct {
	pattern *regexp.Regexp
	shown   string
}{
	{regexp.MustCompile(`(?i)(key|sig|signature|token|secret|password|passwd|pwd|credentials?|authorization|receipt|handle|body|payload|value)["']?\s*[=:].*`), "$1=…"},
	{regexp.MustCompile(`(?i)\b(bearer|basic|sharedkey|sharedaccesssignature)\s.*`), "$1 …"},
	{regexp.MustCompile(`(?i)\b([a-z][a-z0-9+.-]*)://\S*`), "$1://…"},
	{regexp.MustCompile(`\S+:\S+@`), "…@"},
	{regexp.MustCompile(`\{.*|<[?A-Za-z].*|".*|\bb'.*|\B'.*`), "…"},
	{regexp.MustCompile(`(^|[\s(])(/|[A-Za-z]:\\)\S+`), "$1…"},
	{regexp.MustCompile(`[A-Za-z0-9+/=%]{12,}[0-9+/=%][A-Za-z0-9+/=%]{7,}|[A-Za-z0-9+/=%]{40,}`), "…"},
}

// redact keeps the words of an error's first line, without what is quoted or
// looks like a secret.
func redact(text string) string {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n")
	text = clip(text, 4*maxNote)
	for _, p := range private {
		text = p.pattern.ReplaceAllString(text, p.shown)
	}
	return clip(strings.TrimSpace(text), maxNote)
}

// clip cuts text to n characters, and puts spaces for those that don't print.
func clip(text string, n int) string {
	var out strings.Builder
	for _, r := range text {
		if n--; n < 0 {
			return out.String() + "…"
		}
		if !unicode.IsPrint(r) {
			r = ' '
		}
		out.WriteRune(r)
	}
	return out.String()
}
