package toxics

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
	toxi "github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/skewproxy/skewproxy/internal/proxy/budget"
	"github.com/skewproxy/skewproxy/wire"
)

func TestMain(m *testing.M) {
	zerolog.SetGlobalLevel(zerolog.WarnLevel)
	goleak.VerifyTestMain(m)
}

type end interface {
	net.Conn
	CloseWrite() error
}

type link struct {
	client, proxy end
	stall         atomic.Int64
}

// ends returns the sender and the receiver of a direction.
func (l *link) ends(d stream.Direction) (from, to end) {
	if d == stream.Upstream {
		return l.client, l.proxy
	}
	return l.proxy, l.client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, set *Set) *link {
	t.Helper()
	return connectWith(t, set, nil)
}

func connectWith(t *testing.T, set *Set, account *budget.Account) *link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	socket, err := listener.Accept()
	must(t, err)
	l := &link{client: client.(end)}
	l.proxy = set.Wrap(socket.(*net.TCPConn), account, func(d time.Duration) { l.stall.Store(int64(d)) }).(end)
	must(t, client.SetDeadline(time.Now().Add(time.Minute)))
	must(t, l.proxy.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { client.Close(); set.Drop() })
	return l
}

func eachWay(t *testing.T, test func(*testing.T, stream.Direction)) {
	for _, d := range []stream.Direction{stream.Upstream, stream.Downstream} {
		t.Run(d.String(), func(t *testing.T) { t.Parallel(); test(t, d) })
	}
}

func write(t *testing.T, w io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(w, text)
	must(t, err)
}

func TestDelayingToxicsKeepDataAndHalfClose(t *testing.T) {
	text := strings.Repeat("0123456789", 100)
	for _, attributes := range []toxi.Toxic{
		&toxi.LatencyToxic{Latency: 100},
		&toxi.BandwidthToxic{Rate: 10},
		&toxi.SlowCloseToxic{Delay: 100},
		&toxi.SlicerToxic{AverageSize: 100, SizeVariation: 10, Delay: 12_000},
	} {
		t.Run(fmt.Sprintf("%T", attributes), func(t *testing.T) {
			eachWay(t, func(t *testing.T, d stream.Direction) {
				set := NewSet(1)
				l := connect(t, set)
				must(t, set.Add("x", Toxic{d, 1, attributes}))
				from, to := l.ends(d)
				start := time.Now()
				write(t, from, text)
				must(t, from.CloseWrite())
				got, err := io.ReadAll(to)
				if took := time.Since(start); err != nil || string(got) != text || took < 100*time.Millisecond {
					t.Fatalf("%d bytes in %s: %v", len(got), took, err)
				}
				write(t, to, "back")
				must(t, to.Close())
				if got, err := io.ReadAll(from); err != nil || string(got) != "back" {
					t.Fatalf("the other half gave %q, %v", got, err)
				}
				if matched, fired := set.Counts("x"); matched != 1 || fired != 1 || l.stall.Load() <= 0 {
					t.Fatalf("matched %d, fired %d, stalled %d", matched, fired, l.stall.Load())
				}
			})
		})
	}
}

func TestLatencyQueuesOnlyWhatTheBudgetCanSpare(t *testing.T) {
	const spare = 4 * chunkSize
	set, memory := NewSet(1), budget.New(2*spare)
	l := connectWith(t, set, memory.Open(func(err error) { t.Error(err) }))
	must(t, set.Add("x", Toxic{stream.Downstream, 1, &toxi.LatencyToxic{Latency: 3_600_000}}))
	text := strings.Repeat("0123456789abcdef", 10*chunkSize/16)
	write(t, l.proxy, text[:spare])
	must(t, l.proxy.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
	if n, err := io.WriteString(l.proxy, text[spare:]); n != 0 || !errors.Is(err, os.ErrDeadlineExceeded) || memory.Used() != spare {
		t.Fatalf("%d more bytes were taken, with %d in use: %v", n, memory.Used(), err)
	}
	must(t, l.proxy.SetWriteDeadline(time.Time{}))
	go func() {
		_, _ = io.WriteString(l.proxy, text[spare:])
		_ = l.proxy.CloseWrite()
	}()
	must(t, set.Remove("x"))
	if got, err := io.ReadAll(l.client); err != nil || string(got) != text || memory.Used() != 0 {
		t.Errorf("%d of %d bytes came, with %d still in use: %v", len(got), len(text), memory.Used(), err)
	}
}

func TestCuttingToxics(t *testing.T) {
	for _, c := range []struct {
		attributes toxi.Toxic
		passes     string
		resets     bool
	}{
		{&toxi.LimitDataToxic{Bytes: 3}, "hel", false},
		{&toxi.TimeoutToxic{Timeout: 300}, "", false},
		{&toxi.ResetToxic{Timeout: 10}, "", true},
	} {
		t.Run(fmt.Sprintf("%T", c.attributes), func(t *testing.T) {
			eachWay(t, func(t *testing.T, d stream.Direction) {
				set := NewSet(1)
				must(t, set.Add("x", Toxic{d, 1, c.attributes}))
				l := connect(t, set)
				from, to := l.ends(d)
				_, _ = io.WriteString(from, "hello") // on a slow machine the timeout may come first
				got, err := io.ReadAll(to)
				if string(got) != c.passes {
					t.Fatalf("%q passed", got)
				}
				if d == stream.Upstream {
					_, err = io.ReadAll(l.client)
				}
				if c.resets && err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
					t.Fatalf("the client saw %v", err)
				}
				if _, err := l.proxy.Read(make([]byte, 1)); !errors.Is(err, ErrCut) {
					t.Fatalf("the proxy saw %v", err)
				}
				if _, fired := set.Counts("x"); fired != 1 {
					t.Fatalf("fired %d", fired)
				}
			})
		})
	}
}

func TestRemovalLetsHeldDataGo(t *testing.T) {
	const hour = 3_600_000
	for _, attributes := range []toxi.Toxic{
		&toxi.LatencyToxic{Latency: hour}, &toxi.BandwidthToxic{}, &toxi.ResetToxic{Timeout: hour}, &toxi.SlowCloseToxic{Delay: hour},
	} {
		set := NewSet(1)
		must(t, set.Add("x", Toxic{stream.Downstream, 1, attributes}))
		l := connect(t, set)
		write(t, l.proxy, "held")
		must(t, l.proxy.CloseWrite())
		must(t, l.proxy.Close())
		must(t, set.Remove("x"))
		if got, err := io.ReadAll(l.client); err != nil || string(got) != "held" {
			t.Errorf("%T: %q, %v", attributes, got, err)
		}
	}
}

func TestRemovingABlackHoleClosesTheConnection(t *testing.T) {
	set := NewSet(1)
	must(t, set.Add("x", Toxic{stream.Downstream, 1, &toxi.TimeoutToxic{}}))
	l := connect(t, set)
	write(t, l.proxy, "lost")
	must(t, set.Remove("x"))
	if got, err := io.ReadAll(l.client); err != nil || len(got) > 0 || l.stall.Load() != int64(wire.Forever) {
		t.Fatalf("%q, %v, stalled %d", got, err, l.stall.Load())
	}
}

func TestDeadlinesHoldBehindToxics(t *testing.T) {
	set := NewSet(1)
	must(t, set.Add("up", Toxic{stream.Upstream, 1, &toxi.BandwidthToxic{}}))
	must(t, set.Add("down", Toxic{stream.Downstream, 1, &toxi.BandwidthToxic{}}))
	l := connect(t, set)
	write(t, l.client, "x")
	write(t, l.proxy, "x")
	must(t, l.proxy.SetDeadline(time.Now().Add(50*time.Millisecond)))
	_, readErr := l.proxy.Read(make([]byte, 1))
	_, writeErr := l.proxy.Write([]byte("y"))
	if !errors.Is(readErr, os.ErrDeadlineExceeded) || !errors.Is(writeErr, os.ErrDeadlineExceeded) {
		t.Fatal(readErr, writeErr)
	}
	must(t, l.proxy.SetDeadline(time.Time{}))
	must(t, set.Remove("up"))
	if n, err := l.proxy.Read(make([]byte, 1)); n != 1 {
		t.Fatal(err)
	}
}

func TestToxicityFollowsTheSeed(t *testing.T) {
	victims := func(seed uint64) (hit []int) {
		set := NewSet(seed)
		must(t, set.Add("x", Toxic{stream.Downstream, 0.5, &toxi.LatencyToxic{Latency: 1}}))
		for i := range 40 {
			l := connect(t, set)
			if write(t, l.proxy, "x"); l.stall.Load() > 0 {
				hit = append(hit, i)
			}
		}
		return hit
	}
	if a := victims(1); len(a) < 10 || len(a) > 30 || !slices.Equal(a, victims(1)) || slices.Equal(a, victims(2)) {
		t.Fatalf("seed 1 hit %v", a)
	}
}

func TestChurnCorruptsNoStream(t *testing.T) {
	set := NewSet(1)
	l := connect(t, set)
	go func() { _, _ = io.Copy(l.proxy, l.proxy); l.proxy.Close() }()
	rng := rand.New(rand.NewPCG(1, 2))
	kinds := []toxi.Toxic{
		&toxi.LatencyToxic{Latency: 1, Jitter: 1}, &toxi.BandwidthToxic{Rate: 5000}, &toxi.SlowCloseToxic{Delay: 1},
		&toxi.SlicerToxic{AverageSize: 300, SizeVariation: 300}, &toxi.LimitDataToxic{Bytes: 1 << 40}, &toxi.NoopToxic{},
	}
	sent := make([]byte, 2000*500)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	echoed := make(chan []byte)
	go func() { got, _ := io.ReadAll(l.client); echoed <- got }()
	for part := range slices.Chunk(sent, 500) {
		write(t, l.client, string(part))
		time.Sleep(50 * time.Microsecond)
		i := rng.IntN(len(kinds))
		name, toxic := fmt.Sprint(i), Toxic{stream.Direction(rng.IntN(2)), 2 * rng.Float64(), kinds[i]}
		if set.Add(name, toxic) == nil {
			continue
		}
		if rng.IntN(4) == 0 {
			must(t, set.Update(name, toxic))
		} else {
			must(t, set.Remove(name))
		}
	}
	must(t, l.client.CloseWrite())
	if got := <-echoed; !bytes.Equal(got, sent) {
		t.Fatalf("%d of %d bytes came back, or they differ", len(got), len(sent))
	}
}

func TestNoToxicsNoAllocation(t *testing.T) {
	l, buf := connect(t, NewSet(1)), make([]byte, 8)
	if n := testing.AllocsPerRun(50, func() {
		_, _ = l.proxy.Write(buf)
		_, _ = l.client.Write(buf)
		_, _ = l.proxy.Read(buf)
	}); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}

func TestAttributesThatWouldCrashAreRefused(t *testing.T) {
	for key, attributes := range map[string]toxi.Toxic{
		"average_size":   &toxi.SlicerToxic{},
		"size_variation": &toxi.SlicerToxic{AverageSize: 2, SizeVariation: 3},
		"rate":           &toxi.BandwidthToxic{Rate: -1},
		"jitter":         &toxi.LatencyToxic{Jitter: 1 << 62},
	} {
		if err := NewSet(1).Add("x", Toxic{Attributes: attributes}); err == nil || !strings.HasPrefix(err.Error(), key+": ") {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestMillis(t *testing.T) {
	for text, want := range map[string]Millis{"250": 250, "1.5s": 1500, "0": 0, "2 ms": 2, "-1": -1, "0.5": -1, "soon": -1} {
		var got Millis
		if err := got.UnmarshalText([]byte(text)); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q gave %d, %v", text, got, err)
		}
	}
}
