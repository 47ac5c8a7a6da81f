package report

import (
	"os/exec"
	"strings"
	"testing"
)

func TestCommandHidesCredentials(t *testing.T) {
	for want, args := range map[string][]string{
		"--upstream amqps://me:REDACTED@host:5671/v":              {"--upstream", "amqps://me:p@ss/w@host:5671/v"},
		"--upstream bus=me:REDACTED@host:1":                       {"--upstream", "bus=me:pw@host:1"},
		"'Endpoint=sb://h:1;SharedAccessKey=REDACTED;Entity=q'":   {"Endpoint=sb://h:1;SharedAccessKey=c2Vj+/=;Entity=q"},
		"'https://h/c?sv=1&sig=REDACTED&sp=r'":                    {"https://h/c?sv=1&sig=abc%2B&sp=r"},
		"app --password REDACTED --api-key=REDACTED --keyspace k": {"app", "--password", "pw", "--api-key=abc", "--keyspace", "k"},
		"npx pkg@1.2 --upstream 127.0.0.1:5672":                   {"npx", "pkg@1.2", "--upstream", "127.0.0.1:5672"},
	} {
		if got := Command(args...); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAShellReadsACommandBack(t *testing.T) {
	args := []string{"a b", "it's", "$(echo no)", "", "*", "é", "x;y", "~"}
	out, err := exec.Command("sh", "-c", Command(append([]string{"printf", "%s|"}, args...)...)).Output()
	if want := strings.Join(args, "|") + "|"; string(out) != want {
		t.Errorf("got %q (%v), want %q", out, err, want)
	}
}
