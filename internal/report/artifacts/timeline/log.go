package timeline

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxTimedLines is how many lines of a client's log the runner gives a time.
const maxTimedLines = 1_000_000

var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

// LogLine is a line that a client printed.
type LogLine struct {
	At     float64 `json:"at"`
	Client int     `json:"client"`
	Lane   int     `json:"lane"`
	Text   string  `json:"text"`
}

// readLog returns about limit lines of the log that a client has in dir, beside those
// around the given moments, and how many it has in all. A line's time is on the same
// line of client-N.times. A log with no times, or one that can't be read, has no lines.
func readLog(dir string, client, limit int, moments []time.Duration) (lines []LogLine, total int) {
	name := filepath.Join(dir, fmt.Sprint("client-", client))
	var times []time.Duration
	eachLine(name+".times", func(line []byte) bool {
		at, err := strconv.ParseInt(strings.TrimSpace(string(line)), 10, 64)
		if err == nil {
			times = append(times, time.Duration(at))
		}
		return err == nil && len(times) < maxTimedLines
	})
	if len(times) == 0 {
		return nil, 0
	}
	wanted := chooseLines(times, limit, moments)
	eachLine(name+".log", func(line []byte) bool {
		if wanted[total] {
			if shown := text(colours.ReplaceAllString(string(line), "")); shown != "" {
				lines = append(lines, LogLine{At: seconds(times[total]), Client: client, Text: shown})
			}
		}
		total++
		return total < len(times)
	})
	return lines, total
}

// chooseLines picks the first and the last lines, and those around each moment.
func chooseLines(times []time.Duration, limit int, moments []time.Duration) map[int]bool {
	wanted := map[int]bool{}
	want := func(from, count int) {
		for i := range count {
			wanted[from+i] = true
		}
	}
	want(0, limit/2)
	want(len(times)-limit/2, limit/2)
	for _, at := range moments {
		next, _ := slices.BinarySearch(times, at)
		want(next-nearProof, 2*nearProof)
	}
	return wanted
}

// eachLine calls visit with the start of each line of a regular file, while it returns true.
func eachLine(path string, visit func([]byte) bool) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	for in := bufio.NewReader(file); ; {
		line, err := in.ReadSlice('\n')
		if len(line) == 0 || !visit(line) {
			return
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = in.ReadSlice('\n')
		}
	}
}
