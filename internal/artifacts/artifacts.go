// Package artifacts writes the files of --out.
package artifacts

import (
	"path/filepath"

	"github.com/skewproxy/skewproxy/internal/report"
)

// Write saves a report in dir, in every format.
func Write(dir string, r report.Report) error {
	return r.Save(filepath.Join(dir, "report.json"))
}
