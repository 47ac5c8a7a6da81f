package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileIsReadUpToItsLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, make([]byte, 1<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, err := ReadFile(path, 1<<20); len(data) != 1<<20 || err != nil {
		t.Errorf("a file at the limit gave %d bytes, %v", len(data), err)
	}
	if _, err := ReadFile("/dev/zero", 1<<20); err == nil || !strings.Contains(err.Error(), "/dev/zero is over the limit of 1 MiB") {
		t.Errorf("a file with no end gave %v", err)
	}
}
