// Package badpeers puts every protocol between peers that break, lie and dawdle.
package badpeers

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// modest is the MiB that a proxy may take while it keeps nothing back.
const modest = 100

// eachProtocol runs test on a proxy of its own for every protocol, and then
// requires that its connections have left nothing behind.
func eachProtocol(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	t.Parallel()
	for _, d := range dialects {
		t.Run(d.protocol, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, d)
			before := r.Metrics(t)
			if !t.Run("peers", func(t *testing.T) { test(t, r) }) || strings.Contains(r.Output(), "a bug in skewproxy") {
				t.Fatal(r.Output())
			}
			r.Await(t, "goroutines and descriptors to return to their level", func() bool {
				now := r.Metrics(t)
				return now["go_goroutines"] <= before["go_goroutines"]+1 && now["process_open_fds"] <= before["process_open_fds"]
			})
		})
	}
}

// turnOf returns a connection on which it is that side's turn to speak.
func (r *rig) turnOf(t *testing.T, from side) *pair {
	p := r.open(t)
	if from == upstream {
		must(t, p.pass(client, r.request(1, small)))
	}
	return p
}

func TestBadInputEndsOnlyItsConnection(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		bystander := r.open(t)
		inputs := r.bad
		for _, from := range []side{client, upstream} {
			for _, length := range []int{3, 20, 5000} {
				inputs = append(inputs, badInput{name: fmt.Sprintf("cut after %d bytes", length), from: from, bytes: r.message(from, 1, 10_000)[:length]})
			}
		}
		for _, in := range inputs {
			t.Run(fmt.Sprint(in.name, " from the ", in.from), func(t *testing.T) {
				p, logged := r.turnOf(t, in.from), len(r.Output())
				other := make(chan error)
				go func() {
					if in.name == deepBody { // a whole HTTP message leaves the connection open
						_, _ = io.CopyN(io.Discard, p.ends[in.from.other()], int64(len(in.bytes)))
						_ = p.ends[in.from.other()].CloseWrite()
					}
					other <- awaitEnd(p.ends[in.from.other()])
				}()
				_ = p.send(in.from, in.bytes) // it may be refused part of the way
				_ = p.ends[in.from].CloseWrite()
				must(t, cmp.Or(awaitEnd(p.ends[in.from]), <-other))
				r.Await(t, "the log to say "+in.says, func() bool { return strings.Contains(r.Output()[logged:], in.says) })
				r.checkMemory(t, modest)
				bystander.exchange(t)
			})
		}
	})
}

func TestResetMidFrame(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		bystander := r.open(t)
		for _, from := range []side{client, upstream} {
			p := r.turnOf(t, from)
			must(t, cmp.Or(p.send(from, r.message(from, 1, 10_000)[:5000]), p.ends[from].SetLinger(0), p.ends[from].Close()))
			must(t, awaitEnd(p.ends[from.other()]))
			bystander.exchange(t)
		}
	})
}

func TestHalfClose(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		for _, from := range []side{client, upstream} {
			if from == upstream && r.http {
				continue // it can't answer any more, so the next request goes on a new connection
			}
			p := r.turnOf(t, from)
			last := r.message(from, 1, small)
			must(t, cmp.Or(p.send(from, last), p.ends[from].CloseWrite(), p.expect(from.other(), last)))
			if !r.http {
				if n, err := p.ends[from.other()].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
					t.Fatalf("in place of the %s's half-close came %d bytes and %v", from, n, err)
				}
			}
			must(t, p.pass(from.other(), r.message(from.other(), 1+int(from), small)))
			must(t, cmp.Or(awaitEnd(p.ends[from.other()]), awaitEnd(p.ends[from])))
		}
	})
}

func TestUpstreamDiesAndRestarts(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig) {
		p := r.turnOf(t, upstream)
		must(t, cmp.Or(r.listener.Close(), p.ends[upstream].Close(), awaitEnd(p.ends[client])))
		must(t, awaitEnd(r.dial(t)))
		addr := r.listener.Addr().String()
		r.Await(t, "the log to name the upstream", func() bool { return strings.Contains(r.Output(), addr+": connect") })
		r.Await(t, "the upstream's port", func() bool { return r.listen(addr) == nil })
		r.open(t).exchange(t)
	})
}

func TestRunningOutOfDescriptors(t *testing.T) {
	t.Parallel()
	r := newRig(t, amqp091()) // whose silent clients never reach the upstream
	bystander := r.open(t)
	must(t, exec.Command(harness.Tool(t, "prlimit"), "--pid", fmt.Sprint(r.PID), "--nofile=40").Run())
	t.Run("a crowd", func(t *testing.T) {
		for range 60 {
			conn, err := net.Dial("tcp", r.Proxies["p"])
			adopt(t, conn, err)
		}
		r.Await(t, "the log to name the cause", func() bool { return strings.Contains(r.Output(), "too many open files") })
		bystander.exchange(t)
	})
	r.Await(t, "the crowd to have gone", func() bool {
		return strings.Count(r.Call(t, "GET", "/v1/events", ""), `"op":"close"`) == 60
	})
	r.open(t).exchange(t)
}
