package rawtcp

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"
)

func pair(t *testing.T) (near, far *Conn) {
	t.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	dialled, err := net.DialTCP("tcp", nil, l.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := l.AcceptTCP()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dialled.Close(); accepted.Close() })
	return Wrap(dialled), Wrap(accepted)
}

func TestAWriteLargerThanTheSocketArrivesWholeBeforeAHalfClose(t *testing.T) {
	near, far := pair(t)
	sent := make([]byte, 32<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(sent)
	go func() { _, _ = near.Write(sent); _ = near.CloseWrite() }()
	if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("got %d of %d bytes: %v", len(got), len(sent), err)
	}
	_, _ = far.Write([]byte("ok"))
	if n, err := io.ReadFull(near, make([]byte, 2)); err != nil {
		t.Errorf("read %d bytes after a half-close: %v", n, err)
	}
}

func TestADeadlineCountsWhatWasWritten(t *testing.T) {
	near, far := pair(t)
	_ = near.SetDeadline(time.Now().Add(200 * time.Millisecond))
	n, err := near.Write(make([]byte, 64<<20))
	if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("write: %v", err)
	}
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("read: %v", err)
	}
	near.Close()
	if got, _ := io.Copy(io.Discard, far); got != int64(n) {
		t.Errorf("it wrote %d bytes, and %d arrived", n, got)
	}
}

func TestErrorsAreThoseOfATCPConnection(t *testing.T) {
	near, far := pair(t)
	if n, err := near.Read(nil); n != 0 || err != nil {
		t.Errorf("an empty read gave %d, %v", n, err)
	}
	_ = far.SetLinger(0)
	time.AfterFunc(time.Millisecond, func() { far.Close() })
	if _, err := far.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a read that Close ended: %v", err)
	}
	if runtime.GOOS != "linux" {
		return
	}
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a read after a reset: %v", err)
	}
	if _, err := near.Write([]byte{1}); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("a write after a reset: %v", err)
	}
}
