package scenario

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSetupComposesMessages(t *testing.T) {
	s, err := parse(bus+`params: {shop: north}
setup:
  - body: {order: "${id}", shop: "${shop}", total: 12.50, paid: True, zip: "01", lines: [1, null, <a>]}
    key: k-${id}
    headers: {trace: "${id}"}
  - feed: ./send "${HOME}" ${shop}
`, Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	m := s.Setup[0].Message(1)
	if want := `{"order":"m2","shop":"north","total":12.50,"paid":true,"zip":"01","lines":[1,null,"<a>"]}`; string(m.Body) != want {
		t.Errorf("the body is %s, want %s", m.Body, want)
	}
	if m.Key != "k-m2" || m.Headers["trace"] != "m2" {
		t.Errorf("the message is %+v", m)
	}
	if got := s.Setup[1].Feed; got != `./send "${HOME}" ${shop}` {
		t.Errorf("a value went into a command: %s", got)
	}
}

func TestABodyFileIsBesideItsScenario(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "order.xml"), []byte("<o>${id}</o>\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := Parse(Source{filepath.Join(dir, "s.yaml"), []byte(bus + "setup: {body_file: order.xml}")}, Overrides{})
	if err != nil || string(s.Setup[0].Message(0).Body) != "<o>m1</o>\n" {
		t.Fatalf("got %+v, %v", s, err)
	}
}

func TestMistakesInMessages(t *testing.T) {
	for setup, want := range map[string]string{
		"{body: a, body_file: b}": "setup.body_file: a body is given too",
		"{body_file: missing}":    "setup.body_file: open missing",
		"{feed: x, key: a}":       "setup.feed: the command makes the messages",
		`{entity: "${id}"}`:       `there is no parameter "id"`,
	} {
		if _, err := parse(bus+"setup: "+setup, Overrides{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", setup, err, want)
		}
	}
}

func TestNeedsFollowFromOtherKeys(t *testing.T) {
	for text, want := range map[string][]Need{
		"":                                    nil,
		"setup: {messages: 1, session: a}":    {NeedConsumer, NeedSessions},
		"driver: {workload: {role: produce}}": {NeedPublisher},
		"needs: [slow-handler]\nclients: 2\nsetup: {messages: 1}":           {NeedConsumer, NeedCopies, NeedSlowHandler},
		"needs: [publisher, consumer]\ndriver: {workload: {role: produce}}": {NeedConsumer, NeedPublisher},
	} {
		s, err := parse(bus+text, Overrides{})
		if err != nil {
			t.Fatal(err)
		}
		if got := s.AllNeeds(); !slices.Equal(got, want) {
			t.Errorf("%q needs %v, want %v", text, got, want)
		}
	}
}

func TestAProcessFaultFiresOnceByDefault(t *testing.T) {
	for _, kind := range []string{"kill-client", "pause-client", "stop-client"} {
		s, err := parse(bus+"faults: {type: "+kind+", match: {op: deliver}}", Overrides{})
		if err != nil || *s.Faults[0].Match.Times != 1 {
			t.Errorf("%s: %v", kind, err)
		}
	}
}
