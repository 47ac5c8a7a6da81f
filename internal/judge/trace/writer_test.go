package trace

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// disk takes no write until it is ready, and then fails them all if it has an error.
type disk struct {
	ready chan struct{}
	err   error
	data  bytes.Buffer
}

func (d *disk) Write(p []byte) (int, error) {
	if <-d.ready; d.err != nil {
		return 0, d.err
	}
	return d.data.Write(p)
}

func (*disk) Close() error { return nil }

func TestEventsAreCopiedAndDoNotWaitForTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &disk{ready: make(chan struct{})}
		w, e := newWriter("", slow), wire.Event{Items: make([]wire.Item, 1)}
		var want strings.Builder
		for e.Seq = 1; e.Seq <= batchLines*queuedBatches; e.Seq++ {
			e.Items[0].Offset = int64(e.Seq)
			w.Event(&e)
			fmt.Fprintf(&want, `{"seq":%d,"at":0,"items":[{"offset":%[1]d}]}`+"\n", e.Seq)
		}
		close(slow.ready)
		if err := w.Close(); err != nil || slow.data.String() != want.String() {
			t.Errorf("%v; the trace begins %.200s", err, &slow.data)
		}
	})
}

func TestALoneEventIsWrittenSoonAndAFailureIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full := &disk{ready: make(chan struct{}), err: errors.New("no space left")}
		close(full.ready)
		w := newWriter("", full)
		w.Event(&wire.Event{Seq: 1})
		time.Sleep(flushAfter)
		synctest.Wait()
		if !errors.Is(w.Err(), full.err) || !errors.Is(w.Close(), full.err) {
			t.Errorf("got %v", w.Err())
		}
	})
}
