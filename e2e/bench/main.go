// Command bench measures skewproxy against a direct connection, Toxiproxy and
// HAProxy, and prints the tables of docs/performance.md. Run it with `make bench`.
package main

import (
	"flag"
	"fmt"
	"net"
	"os"
	"regexp"
	"runtime"
	"slices"
	"time"
)

var (
	rounds = flag.Int("rounds", 21, "how many interleaved rounds each figure is the median of")
	length = flag.Duration("time", 300*time.Millisecond, "how long one measurement of a round lasts")
	only   = flag.String("only", "", "a pattern for the parts to run, such as speed/Kafka, idle, delay, memory or trace")
	broker = flag.String("broker", "", "be the broker of this protocol")
	listen = flag.String("listen", "", "the broker's address")
)

func main() {
	if flag.Parse(); *broker != "" {
		serveBroker(traffics[slices.IndexFunc(traffics, func(t traffic) bool { return t.protocol == *broker })])
		return
	}
	runtime.LockOSThread() // the processes end with the thread that started them
	l := newLab()
	defer os.RemoveAll(l.dir)
	fmt.Printf("%d cores of %s, %s, %d rounds of %s.\n", runtime.NumCPU(), procValue("/proc/cpuinfo", "model name"), runtime.Version(), *rounds, *length)
	for _, part := range []struct {
		name    string
		measure func(traffic, hop)
		on      []traffic
	}{
		{"speed", l.speed, traffics}, {"idle", l.idle, traffics}, {"delay", l.delay, traffics},
		{"memory", l.memory, traffics[1:2]}, {"trace", l.trace, traffics[:1]},
	} {
		for _, t := range part.on {
			if regexp.MustCompile(*only).MatchString(part.name + "/" + t.name) {
				b := l.broker(t)
				part.measure(t, b)
				b.stop()
			}
		}
	}
}

func serveBroker(t traffic) {
	listener := must(net.Listen("tcp", *listen))
	for {
		conn := must(listener.Accept())
		go func() {
			defer conn.Close()
			_ = t.serve(newPeer(conn, 256<<10)) // it ends when its client leaves
		}()
	}
}
