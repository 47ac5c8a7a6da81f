package pipe

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type splitReader struct {
	data []byte
	next func() int
}

func (r *splitReader) Read(p []byte) (int, error) {
	if len(r.data) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), r.next())], r.data)
	r.data = r.data[n:]
	return n, nil
}

func TestWhatIsPassedComesOutHoweverTheReadsAreSplit(t *testing.T) {
	input := make([]byte, 3*busySize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	sizes := rapid.OneOf(rapid.IntRange(1, 50), rapid.IntRange(idleSize-2, idleSize+2), rapid.IntRange(busySize-2, busySize+2))
	rapid.Check(t, func(t *rapid.T) {
		reads, turn := append(rapid.SliceOfN(sizes, 1, 5).Draw(t, "reads"), 4*idleSize), 0
		var got bytes.Buffer
		var want []byte
		p := New(&splitReader{input, func() int { turn++; return reads[turn%len(reads)] }}, &got)
		rest := input
		for _, n := range rapid.SliceOfN(sizes, 0, 12).Draw(t, "frames") {
			n = min(n, len(rest))
			if rapid.Bool().Draw(t, "peek") {
				if frame, err := p.Peek(n); err != nil || !bytes.Equal(frame, rest[:n]) {
					t.Fatalf("Peek(%d) gave other bytes: %v", n, err)
				}
			}
			move := p.Skip
			if rapid.Bool().Draw(t, "pass") {
				move, want = p.Pass, append(want, rest[:n]...)
			}
			if rest = rest[n:]; move(n) != nil {
				t.Fatal("the frame was cut short")
			}
		}
		if err := p.PassRest(); err != nil || !bytes.Equal(got.Bytes(), append(want, rest...)) {
			t.Fatalf("the output differs: %v", err)
		}
	})
}

func TestALengthAloneAllocatesNothing(t *testing.T) {
	p := New(strings.NewReader("abc"), io.Discard)
	if _, err := p.Peek(1 << 30); !errors.Is(err, io.ErrUnexpectedEOF) || len(p.buf) > idleSize {
		t.Errorf("got %v with a buffer of %d", err, len(p.buf))
	}
}

// quietReader gives one large message, and then tells what it was asked to fill while it waits.
type quietReader struct {
	message io.Reader
	waiting chan<- int
	end     <-chan struct{}
}

func (r quietReader) Read(p []byte) (int, error) {
	if n, _ := r.message.Read(p); n > 0 {
		return n, nil
	}
	r.waiting <- len(p)
	<-r.end
	return 0, io.EOF
}

func TestFewQuietPipesKeepALargeBuffer(t *testing.T) {
	waiting, end, large := make(chan int), make(chan struct{}), 0
	defer close(end)
	for range 3 * cap(busyWaitSlots) {
		go func() {
			_ = New(quietReader{bytes.NewReader(make([]byte, 5*idleSize)), waiting, end}, io.Discard).PassRest()
		}()
		if <-waiting > idleSize {
			large++
		}
	}
	if large > cap(busyWaitSlots) {
		t.Errorf("%d pipes wait with a large buffer", large)
	}
}
