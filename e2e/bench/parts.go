package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const gib = 1 << 30

// The contenders, in the order of a table's columns.
const (
	direct = iota
	toxiproxy
	haproxy
	serve
	run
	contenders
)

func (l lab) speed(t traffic, broker hop) {
	hops := [contenders]hop{{addr: broker.addr}, l.startToxiproxy(broker), l.startHAProxy(broker), l.startServe(t, broker, watching), l.startRun(t, broker)}
	var cpu, throughput, trip, pipelined [contenders][]float64
	for round := range *rounds {
		for turn := range contenders {
			i := (turn + round) % contenders
			rate, cost := t.stream(hops[i], large, min(t.window, largeWindow), *length)
			cpu[i], throughput[i] = append(cpu[i], cost*gib/large), append(throughput[i], rate*large/(1<<20))
			trip[i] = append(trip[i], median(t.roundTrips(hops[i], *length)))
			rate, _ = t.stream(hops[i], small, t.window, *length)
			pipelined[i] = append(pipelined[i], rate/1000)
			hops[i].settle()
		}
	}
	base := median(trip[direct])
	fmt.Printf("\n| %s | direct | Toxiproxy | HAProxy | `serve` | `run --out` | `serve` ÷ Toxiproxy | `run` ÷ Toxiproxy |\n|---|--:|--:|--:|--:|--:|--:|--:|\n", t.name)
	row("CPU seconds per GiB, 256 KiB messages", "%.2f", cpu, 0)
	row("MiB a second, 256 KiB messages", "%.0f", throughput, 0)
	row(fmt.Sprintf("µs added to the median round trip of %.0f µs, 200 B", base), "%.1f", trip, base)
	row(fmt.Sprintf("thousand 200 B requests a second, %d in flight", t.window), "%.0f", pipelined, 0)
	for _, h := range hops {
		h.stop()
	}
}

func row(title, format string, samples [contenders][]float64, base float64) {
	fmt.Printf("| %s |", title)
	for _, values := range samples {
		fmt.Printf(" "+format+" |", median(values)-base)
	}
	for _, ours := range []int{serve, run} {
		fmt.Printf(" %.2f |", (median(samples[ours])-base)/(median(samples[toxiproxy])-base))
	}
	fmt.Println()
}

func (l lab) idle(t traffic, broker hop) {
	const connections = 5000
	cost := func(h hop) float64 {
		defer h.stop()
		return t.idleCost(h, connections)
	}
	fmt.Printf("\n%s: KiB for each of %d idle connections: Toxiproxy %.1f, skewproxy %.1f\n",
		t.name, connections, cost(l.startToxiproxy(broker)), cost(l.startServe(t, broker, watching)))
}

func (l lab) delay(t traffic, broker hop) {
	plain := l.startServe(t, broker, watching)
	base := median(t.roundTrips(plain, time.Second))
	plain.stop()
	delayed := l.startServe(t, broker, "faults: [{type: delay, by: 5ms, match: {op: publish}}]")
	defer delayed.stop()
	errors := t.roundTrips(delayed, 10*time.Second)
	for i, took := range errors {
		errors[i] = math.Abs(took-base-5000) / 1000
	}
	fmt.Printf("\n%s: error of a 5 ms delay, over %d: median %.2f ms, 99th percentile %.2f ms\n", t.name, len(errors), median(errors), quantile(errors, 0.99))
}

func (l lab) memory(t traffic, broker hop) {
	const million = 1_000_000
	h := l.startServe(t, broker, "assertions: [lock-renewal, idle-hang, redelivery-loop, retry-storm]\nfaults: [{type: drop, match: {op: renew}}]")
	defer h.stop()
	t.open = amqpOpenReceiver
	p := t.dial(h, 256<<10)
	defer p.Close()
	fmt.Printf("\n%s: resident MiB after each million locked and settled messages:", t.name)
	for range 10 {
		check(amqpSettle(p, million))
		fmt.Printf(" %.0f", h.resident()/1024)
	}
	fmt.Println()
}

func (l lab) trace(t traffic, broker hop) {
	plain := l.startServe(t, broker, watching)
	rate, cost := t.stream(plain, small, t.window, 3*time.Second)
	plain.stop()
	fmt.Printf("\n%s: with no trace, %.0f thousand requests a second at %.1f µs of CPU each\n", t.name, rate/1000, cost*1e6)
	for _, length := range []time.Duration{3 * time.Second, 12 * time.Second} {
		out := must(os.MkdirTemp(l.dir, "out"))
		traced := l.startServe(t, broker, watching, "--out", out)
		rate, cost := t.stream(traced, small, t.window, length)
		traced.stop()
		events := 2 * rate * length.Seconds()
		path := must(filepath.Glob(filepath.Join(out, "*", "trace.jsonl")))[0]
		judge, start := exec.Command(l.skewproxy, "check", path), time.Now()
		_ = judge.Run() // the armed fault never fired, so the verdict is inconclusive
		fmt.Printf("%s: with a trace, %.0f thousand at %.1f µs, and %.0f B an event; check reads %.1f million events at %.1f µs each, in %d MiB\n",
			t.name, rate/1000, cost*1e6, float64(must(os.Stat(path)).Size())/events, events/1e6,
			time.Since(start).Seconds()*1e6/events, judge.ProcessState.SysUsage().(*syscall.Rusage).Maxrss/1024)
	}
}
