package report

import (
	"regexp"
	"strings"
)

const (
	hidden      = "REDACTED"
	secretWords = `(?:password|passwd|pwd|secret|token|credentials?|signature|\bsig|key|connection[-_]?string)`
)

var (
	secretName  = regexp.MustCompile(`(?i)` + secretWords + `$`)
	secretPair  = regexp.MustCompile(`(?i)(` + secretWords + `\\?["']?\s*[=:]\s*\\?["']?)[^;&\s"']+`)
	urlPassword = regexp.MustCompile(`([^\s:/@=]*:(?://[^\s:/@]*:)?)[^\s/][^\s]*@`)
	safeInShell = regexp.MustCompile(`^[\pL\pN_@%+=:,./-]+$`)
)

// Redact hides what looks like a credential in text: a URL's password, or the
// value of a key whose name says that it is secret.
func Redact(text string) string {
	return secretPair.ReplaceAllString(urlPassword.ReplaceAllString(text, "${1}"+hidden+"@"), "${1}"+hidden)
}

// RedactParams returns a scenario's parameters without their credentials.
func RedactParams(params map[string]string) map[string]string {
	shown := make(map[string]string, len(params))
	for name, value := range params {
		if shown[name] = Redact(value); secretName.MatchString(name) {
			shown[name] = hidden
		}
	}
	return shown
}

// Command writes a command so that a shell reads it back, without its credentials.
func Command(args ...string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = Redact(arg); i > 0 && strings.HasPrefix(args[i-1], "-") && secretName.MatchString(args[i-1]) {
			words[i] = hidden
		}
		if !safeInShell.MatchString(words[i]) {
			words[i] = "'" + strings.ReplaceAll(words[i], "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
