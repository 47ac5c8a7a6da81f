package certify

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/skewproxy/skewproxy/internal/report"
)

const reportFile = "report.json"

// ReadParts reads the reports that each argument names: a report.json, the folder
// that holds one, or a folder of such folders.
func ReadParts(args ...string) ([]Part, error) {
	var parts []Part
	for _, arg := range args {
		paths, err := findReports(arg)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			r, err := report.Load(path)
			if err != nil {
				return nil, err
			}
			parts = append(parts, Part{r, path})
		}
	}
	return parts, nil
}

func findReports(arg string) ([]string, error) {
	info, err := os.Stat(arg)
	if err != nil || !info.IsDir() {
		return []string{arg}, err
	}
	for _, pattern := range []string{reportFile, "*/" + reportFile} {
		if paths, _ := fs.Glob(os.DirFS(arg), pattern); len(paths) > 0 { // the pattern is valid
			for i, path := range paths {
				paths[i] = filepath.Join(arg, path)
			}
			return paths, nil
		}
	}
	return nil, fmt.Errorf("%s holds no %s; name the --out folder of an earlier command", arg, reportFile)
}

// In reports whether the part's report.json lies in dir.
func (p Part) In(dir string) bool {
	own, _ := os.Stat(filepath.Dir(p.Path))
	other, err := os.Stat(dir)
	return err == nil && os.SameFile(own, other)
}

// Gather copies the parts' traces and logs into out, each part's under a folder
// of its own, and makes their runs name the copies. A lone part may be there already.
func Gather(parts []Part, out string) error {
	if slices.ContainsFunc(parts, func(p Part) bool { return p.In(out) }) {
		if len(parts) > 1 {
			return errors.New("that folder holds one of the reports to merge, which would be lost; name another")
		}
		return nil
	}
	for i, part := range parts {
		for k := range part.Runs {
			if err := part.copyRun(&part.Runs[k], out, fmt.Sprint("part-", i+1)); err != nil {
				return err
			}
		}
	}
	return os.MkdirAll(out, 0o755)
}

// copyRun leaves a run without a trace if that is missing, or outside its report's folder.
func (p Part) copyRun(run *report.Run, out, folder string) error {
	from := os.DirFS(filepath.Dir(p.Path))
	if info, err := fs.Lstat(from, run.Trace); err != nil || !info.Mode().IsRegular() {
		run.Trace = ""
		return nil
	}
	names, _ := fs.Glob(from, path.Join(path.Dir(run.Trace), "client-*")) // logs are a courtesy
	for _, name := range append(names, run.Trace) {
		if err := copyFile(from, name, filepath.Join(out, folder, name)); err != nil {
			return err
		}
	}
	run.Trace = path.Join(folder, run.Trace)
	return nil
}

func copyFile(from fs.FS, name, to string) error {
	source, err := from.Open(name)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	// The copy takes its name last, since that may be the name of the source.
	copied, err := os.Create(to + ".part")
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	if err := errors.Join(err, copied.Close()); err != nil {
		return errors.Join(err, os.Remove(copied.Name()))
	}
	return os.Rename(copied.Name(), to)
}
