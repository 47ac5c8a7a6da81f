package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

var (
	runFolder = regexp.MustCompile(`^\d{3,}-`)
	runFile   = regexp.MustCompile(`^(trace\.jsonl|client-\d+\.(log|times)|feed\.log|verify\.log)$`)
)

// clearOut takes an earlier command's runs out of the folder out, so that they are
// not taken for this one's. It removes only the files that a run writes.
func clearOut(out string) error {
	if out == "" {
		return nil
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	folders, _ := os.ReadDir(out) // what can't be read can't mislead
	for _, folder := range folders {
		if !folder.IsDir() || !runFolder.MatchString(folder.Name()) {
			continue
		}
		dir, ours := filepath.Join(out, folder.Name()), false
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			if file.Type().IsRegular() && runFile.MatchString(file.Name()) {
				if err := os.Remove(filepath.Join(dir, file.Name())); err != nil {
					return fmt.Errorf("--out: %w", err)
				}
				ours = true
			}
		}
		if ours {
			_ = os.Remove(dir) // it stays if it holds anything else
		}
	}
	return nil
}
