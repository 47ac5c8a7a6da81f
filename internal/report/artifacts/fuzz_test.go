package artifacts

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/skewproxy/skewproxy/internal/report"
)

// FuzzReport renders whatever loads as a report, as `skewproxy report` does.
func FuzzReport(f *testing.F) {
	f.Add([]byte(`{"version":1}`))
	f.Add([]byte(`{"version":1,"verdict":"fail","runs":[{"scenario":"a<","verdict":"fail","faults":[{"type":"drop","fired":1}],
		"assertions":[{"type":"no-loss","verdict":"fail","findings":[{"summary":"]]>","events":[1],"marks":[{"at":1,"text":"t"}]}]}]}]}`))
	path := filepath.Join(f.TempDir(), "report.json")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		r, err := report.Load(path)
		if err != nil {
			return
		}
		report.Compare(r, r)
		dir := t.TempDir()
		if Write(dir, r) != nil {
			return
		}
		junit, _ := os.ReadFile(filepath.Join(dir, "junit.xml"))
		if err := xml.Unmarshal(junit, new(struct{})); err != nil {
			t.Errorf("%v in %s", err, junit)
		}
	})
}
