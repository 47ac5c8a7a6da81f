package reference

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write docs/reference.md")

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../../docs/reference.md"
	if *update {
		if err := os.WriteFile(path, []byte(Markdown()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if saved, err := os.ReadFile(path); err != nil || string(saved) != Markdown() {
		t.Errorf("%s is out of date (%v); run `make docs`", path, err)
	}
}

func TestEverythingIsDescribed(t *testing.T) {
	for _, section := range All() {
		for _, e := range section.Entries {
			if !strings.HasSuffix(e.Summary, ".") {
				t.Errorf("%s has no sentence for a summary: %q", e.Name, e.Summary)
			}
			if e.Source == "" && len(e.Support) == 0 {
				t.Errorf("%s works nowhere", e.Name)
			}
			for _, key := range e.Keys {
				if e.Source == "" && key.Doc == "" {
					t.Errorf("%s: %s is not documented", e.Name, key.Name)
				}
			}
		}
	}
}
