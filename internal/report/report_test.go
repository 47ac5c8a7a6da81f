package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAReportOverItsLimitsIsRefusedByName(t *testing.T) {
	empties := filepath.Join(t.TempDir(), "report.json")
	if err := os.WriteFile(empties, []byte(`{"version":1,"runs":[`+strings.Repeat("{},", maxObjects)+"{}]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{empties: "limit of 300000 objects", "/dev/zero": "limit of 64 MiB"} {
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}
