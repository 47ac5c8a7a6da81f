package trace

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/contract"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

// flushAfter bounds what a killed run loses from its trace.
const flushAfter = 100 * time.Millisecond

// Writer is a Store that writes a trace file.
type Writer struct {
	mu      sync.Mutex
	file    *os.File
	buffer  *bufio.Writer
	encoder *json.Encoder
	flusher *time.Timer // set while a flush is due
	err     error
}

// Create starts a trace file.
func Create(path string, about report.About) (*Writer, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, fmt.Errorf("create the trace: %w", err)
	}
	w := &Writer{file: file, buffer: bufio.NewWriterSize(file, 64<<10)}
	w.encoder = json.NewEncoder(w.buffer)
	w.write(Header{Version, contract.Revision, about})
	if w.flush(); w.Err() != nil {
		return nil, w.Close()
	}
	return w, nil
}

// Event writes an event.
func (w *Writer) Event(e *wire.Event) { w.write(e) }

// Note writes a note.
func (w *Writer) Note(n Note) { w.write(n) }

func (w *Writer) write(line any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return
	}
	w.keep(w.encoder.Encode(line))
	if w.flusher == nil {
		w.flusher = time.AfterFunc(flushAfter, w.flush)
	}
}

func (w *Writer) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.flusher != nil {
		w.flusher.Stop()
		w.flusher = nil
	}
	w.keep(w.buffer.Flush())
}

func (w *Writer) keep(err error) {
	if err != nil && w.err == nil {
		w.err = fmt.Errorf("write the trace: %w", err)
	}
}

// Find reads events back from the file.
func (w *Writer) Find(seqs map[uint64]bool) (map[uint64]wire.Event, error) {
	w.flush()
	return find(w.file.Name(), seqs)
}

// Err returns the first failure to write.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// Close writes what is left, and returns the first failure.
func (w *Writer) Close() error {
	w.flush()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keep(w.file.Close())
	return w.err
}
