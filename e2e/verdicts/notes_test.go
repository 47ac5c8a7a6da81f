package verdicts

import (
	"os"
	"slices"
	"strings"
)

// notes is what the clients of a run wrote to the file of --notes.
type notes struct {
	trouble bool
	// errors holds the call that each error ended, or "sdk".
	errors []string
	// messages counts the distinct messages that the busiest client met since its last start.
	messages int
	// acted is the moment at which the flaw acted, if it did.
	acted string
}

func readNotes(path string) (n notes) {
	text, _ := os.ReadFile(path) // a client that never started has noted nothing
	met := map[string]int{}
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) < 4 {
			continue
		}
		switch kind, detail := fields[2], fields[3]; kind {
		case "start":
			met[fields[0]] = 0
		case "message":
			met[fields[0]]++
		case "trouble":
			n.trouble = true
		case "error":
			n.errors = append(n.errors, detail)
		case "acted":
			n.acted = detail
		}
	}
	for _, count := range met {
		n.messages = max(n.messages, count)
	}
	return n
}

func (n notes) failed(op string) bool { return slices.Contains(n.errors, op) }

func (n notes) metMessages() bool { return n.messages > 0 }
