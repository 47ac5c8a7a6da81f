package cli

import (
	"strings"
	"testing"
)

func TestOnlyTheWholeRepeatLineHasThePrivateWords(t *testing.T) {
	f := serviceFlags{env: []string{"DB=a b"}, verify: "check 'it'", restart: true, typed: []string{"node", "app.js", "--pass=x&y"}}
	tail := f.repeatTail()
	if got, want := tail.stored(), "--env DB=... --verify ... --restart -- node ..."; got != want {
		t.Errorf("it stores %s, want %s", got, want)
	}
	if got, want := strings.Join(tail.full, " "), `--env 'DB=a b' --verify 'check '\''it'\''' --restart -- node app.js '--pass=x&y'`; got != want {
		t.Errorf("it shows %s, want %s", got, want)
	}
}
