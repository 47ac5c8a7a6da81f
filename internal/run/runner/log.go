package runner

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// maxLog is how much of one client's output is kept, and maxTimed how many of its lines get a time.
	maxLog   = 64 << 20
	maxTimed = 1_000_000
)

// clientLog takes a client's output. It never fails a write, so that a full disk
// or a flood does not change how the client behaves. Beside client-N.log it writes
// client-N.times: for each line, the run time at which it began, in nanoseconds.
type clientLog struct {
	now    func() time.Duration
	copies []io.Writer

	mu          sync.Mutex
	file, times *os.File
	size, lines int
	midLine     bool
	lastWrite   time.Time
	err         error
}

func newClientLog(dir string, client int, now func() time.Duration, tail, echo io.Writer) (*clientLog, error) {
	l, name := &clientLog{now: now, copies: []io.Writer{tail}}, filepath.Join(dir, fmt.Sprint("client-", client))
	if echo != nil {
		l.copies = append(l.copies, echo)
	}
	var err error
	if l.file, err = os.Create(name + ".log"); err != nil {
		return nil, err
	}
	if l.times, err = os.Create(name + ".times"); err != nil {
		_ = l.file.Close()
		return nil, err
	}
	return l, nil
}

func (l *clientLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastWrite = time.Now()
	for _, w := range l.copies {
		_, _ = w.Write(p) // the file is the record
	}
	if l.err == nil && l.size <= maxLog {
		text := p
		if l.size += len(p); l.size > maxLog {
			text = []byte("\n[skewproxy: the output is over the limit of 64 MiB, and the rest is left out]\n")
		}
		_, err := l.file.Write(text)
		l.err = cmp.Or(err, l.stamp(text))
	}
	return len(p), nil
}

// stamp records the time of each line that begins in text.
func (l *clientLog) stamp(text []byte) error {
	begun := 0
	for line := range bytes.Lines(text) {
		if !l.midLine && l.lines+begun < maxTimed {
			begun++
		}
		l.midLine = line[len(line)-1] != '\n'
	}
	if l.lines += begun; begun == 0 {
		return nil
	}
	_, err := l.times.Write(bytes.Repeat(fmt.Appendln(nil, int64(l.now())), begun))
	return err
}

// silence is how long ago the client last printed anything.
func (l *clientLog) silence() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.lastWrite)
}

func (l *clientLog) close() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := cmp.Or(l.err, l.file.Close(), l.times.Close()); err != nil {
		return fmt.Errorf("write the client's output: %w", err)
	}
	return nil
}
