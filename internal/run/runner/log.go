package runner

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"
)

// maxLog is how much of one client's output is kept.
const maxLog = 64 << 20

// clientLog takes a client's output. It never fails a write, so that a full disk
// or a flood does not change how the client behaves.
type clientLog struct {
	mu     sync.Mutex
	file   *os.File
	copies []io.Writer
	size   int
	err    error
}

func newClientLog(path string, tail, echo io.Writer) (*clientLog, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	l := &clientLog{file: file, copies: []io.Writer{tail}}
	if echo != nil {
		l.copies = append(l.copies, echo)
	}
	return l, nil
}

func (l *clientLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.copies {
		_, _ = w.Write(p) // the file is the record
	}
	if l.err == nil && l.size <= maxLog {
		text := p
		if l.size += len(p); l.size > maxLog {
			text = []byte("\n[skewproxy: the output is over the limit of 64 MiB, and the rest is left out]\n")
		}
		_, l.err = l.file.Write(text)
	}
	return len(p), nil
}

func (l *clientLog) close() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := cmp.Or(l.err, l.file.Close()); err != nil {
		return fmt.Errorf("write the client's output: %w", err)
	}
	return nil
}
