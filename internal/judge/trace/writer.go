package trace

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skewproxy/skewproxy/internal/judge/contract"
	"github.com/skewproxy/skewproxy/internal/report"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	// flushAfter bounds what a killed run loses from its trace.
	flushAfter = 100 * time.Millisecond
	// A batch is handed over once it has this many lines, or this many items.
	batchLines, batchItems = 256, 2048
	// queuedBatches may wait for the disk before the run waits too.
	queuedBatches = 16
)

// Writer is a Store that writes a trace file. The engine calls it with its lock held,
// so a call only copies its line into a batch. A goroutine encodes and writes the batches.
type Writer struct {
	path  string
	queue chan *batch
	spare chan *batch // written, and ready to be filled again
	ended chan struct{}
	err   atomic.Pointer[error]

	mu      sync.Mutex
	filling *batch      // nil when nothing waits
	flusher *time.Timer // hands filling over in time
	closed  bool
}

// batch is some lines of a trace, in order.
type batch struct {
	lines []line
	items []wire.Item // of all its events
	// written, if set, is closed once the batch is in the file.
	written chan struct{}
}

// line is a note, or else an event.
type line struct {
	note  *Note
	event wire.Event
}

// Create starts a trace file.
func Create(path string, about report.About) (*Writer, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, fmt.Errorf("create the trace: %w", err)
	}
	if err := json.NewEncoder(file).Encode(Header{Version, contract.Revision, about}); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("write the trace: %w", err)
	}
	return newWriter(path, file), nil
}

func newWriter(path string, file io.WriteCloser) *Writer {
	w := &Writer{path: path, queue: make(chan *batch, queuedBatches), spare: make(chan *batch, queuedBatches), ended: make(chan struct{})}
	go w.drain(file)
	return w
}

// Event writes an event.
func (w *Writer) Event(e *wire.Event) {
	w.add(func(b *batch) {
		b.lines = append(b.lines, line{event: *e})
		copied := &b.lines[len(b.lines)-1].event
		b.items = append(b.items, e.Items...)
		copied.Items = b.items[len(b.items)-len(e.Items):]
		copied.Faults, copied.Action.Items = slices.Clone(e.Faults), slices.Clone(e.Action.Items)
	})
}

// Note writes a note.
func (w *Writer) Note(n Note) {
	w.add(func(b *batch) { b.lines = append(b.lines, line{note: &n}) })
}

func (w *Writer) add(fill func(*batch)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	if w.filling == nil {
		w.filling, w.flusher = w.emptyBatch(), time.AfterFunc(flushAfter, w.flush)
	}
	b := w.filling
	fill(b)
	if len(b.lines) >= batchLines || len(b.items) >= batchItems || b.written != nil {
		w.handOver()
	}
}

func (w *Writer) emptyBatch() *batch {
	select {
	case b := <-w.spare:
		return b
	default:
		return new(batch)
	}
}

func (w *Writer) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handOver()
}

func (w *Writer) handOver() {
	if w.filling != nil {
		w.flusher.Stop()
		w.queue <- w.filling
		w.filling = nil
	}
}

// drain writes batches until the queue is closed. After a failure it discards them.
func (w *Writer) drain(file io.WriteCloser) {
	defer close(w.ended)
	buffer := bufio.NewWriterSize(file, 64<<10)
	encoder := json.NewEncoder(buffer)
	for b := range w.queue {
		for i := range b.lines {
			if l := &b.lines[i]; l.note != nil {
				w.keep(encoder.Encode(l.note))
			} else {
				_, _ = buffer.Write(append(appendEvent(buffer.AvailableBuffer(), &l.event), '\n')) // Flush has the error
			}
		}
		w.keep(buffer.Flush())
		if b.written != nil {
			close(b.written)
		}
		w.reuse(b)
	}
	w.keep(file.Close())
}

func (w *Writer) reuse(b *batch) {
	if cap(b.items) > 4*batchItems {
		return
	}
	*b = batch{lines: b.lines[:0], items: b.items[:0]}
	select {
	case w.spare <- b:
	default:
	}
}

func (w *Writer) keep(err error) {
	if err != nil && w.err.Load() == nil {
		w.err.Store(new(fmt.Errorf("write the trace: %w", err)))
	}
}

// Find reads events back from the file.
func (w *Writer) Find(seqs map[uint64]bool) (map[uint64]report.Brief, error) {
	written := make(chan struct{})
	w.add(func(b *batch) { b.written = written })
	select {
	case <-written:
	case <-w.ended:
	}
	return find(w.path, seqs)
}

// Err returns the first failure to write.
func (w *Writer) Err() error {
	if err := w.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Close writes what is left, and returns the first failure.
func (w *Writer) Close() error {
	w.mu.Lock()
	if !w.closed {
		w.handOver()
		w.closed = true
		close(w.queue)
	}
	w.mu.Unlock()
	<-w.ended
	return w.Err()
}
