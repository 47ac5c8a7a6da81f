// Package soak keeps `skewproxy serve` under mixed faults and connection churn.
// SOAK sets how long; only a run of twenty minutes or more judges memory.
package soak

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const (
	fullRun     = 20 * time.Minute
	leastRounds = 20 // of each lane, however slow the machine is
	periods     = 10

	goroutines  = "go_goroutines"
	descriptors = "process_open_fds"
	heap        = "go_memstats_heap_alloc_bytes"
	resident    = "process_resident_memory_bytes"
	mib         = 1 << 20
)

type metrics = map[string]float64

func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("SOAK"), "10s"))
	if err != nil {
		t.Fatalf("SOAK: %v", err)
	}
	s := start(t)
	connection := s.Env["AZURE_STORAGE_CONNECTION_STRING"]
	// The bursts fill the bounded tables in the first half of a full run.
	lanes := []*lane{
		{proxy: "kafka", entity: "plain", dial: kafka(s.Proxies["kafka"], "plain"), pace: 100 * time.Millisecond, burst: 30},
		{proxy: "bus", entity: "plain", dial: bus(s.Proxies["bus"], "plain"), pace: 100 * time.Millisecond, burst: 10},
		{proxy: "bus", entity: "fooled", dial: bus(s.Proxies["bus"], "fooled"), pace: 200 * time.Millisecond, burst: 2},
		{proxy: "queue", entity: "plain", dial: queue(connection, "plain"), pace: 250 * time.Millisecond, burst: 1},
		{proxy: "queue", entity: "fooled", dial: queue(connection, "fooled"), pace: 400 * time.Millisecond, burst: 1},
	}
	before := s.Metrics(t)
	floors := load(t, s, lanes, length)

	s.Call(t, "POST", "/v1/finish", "")
	fired := firings(s.Metrics(t))
	drain(lanes, fired)
	for _, l := range lanes {
		checkMessages(t, l, fired)
	}
	checkAtRest(t, s, before)
	t.Logf("faults fired: %v", fired)
	if strings.Contains(s.Output(), "a bug in skewproxy") {
		t.Error(s.Output())
	}
	if length < fullRun {
		return
	}
	checkFlat(t, floors)
	if slices.Contains(slices.Collect(maps.Values(fired)), 0) {
		t.Error("a fault never fired")
	}
}

// start returns the server to measure. Its brokers are behind another one.
func start(t *testing.T) *harness.Server {
	args := []string{"testdata/soak.yaml", "--seed", "1"}
	for name, addr := range harness.Serve(t, "testdata/brokers.yaml").Proxies {
		args = append(args, "--upstream", name+"="+addr)
	}
	return harness.Serve(t, args...)
}

// load runs the lanes, and returns each metric's floor in each period. A leak
// lifts the floor, which garbage and passing connections do not.
func load(t *testing.T, s *harness.Server, lanes []*lane, length time.Duration) (floors []metrics) {
	var running sync.WaitGroup
	defer running.Wait()
	begin := time.Now()
	for _, l := range lanes {
		running.Go(func() {
			l.run(l.burst, func() bool {
				over := time.Since(begin) - length
				return !t.Failed() && (over < 0 || len(l.fates) < leastRounds*l.burst && over < harness.Patience)
			})
		})
	}
	for period := range time.Duration(periods) {
		floor, end := s.Metrics(t), (period+1)*length/periods
		for time.Since(begin) < end {
			time.Sleep(time.Second)
			for name, value := range s.Metrics(t) {
				floor[name] = min(floor[name], value)
			}
		}
		t.Logf("to %6s: heap %.1f MiB, resident %.1f MiB, %.0f goroutines, %.0f descriptors",
			end, floor[heap]/mib, floor[resident]/mib, floor[goroutines], floor[descriptors])
		floors = append(floors, floor)
	}
	return floors
}

// firings gives how often each fault has fired, by name.
func firings(m metrics) map[string]int {
	fired := map[string]int{}
	for series, value := range m {
		var name string
		if _, err := fmt.Sscanf(series, "skewproxy_fault_fired_total{name=%q", &name); err == nil {
			fired[name] = int(value)
		}
	}
	return fired
}

// allowance is how many of a lane's messages were lost or repeated by faults that no client can notice.
func allowance(l *lane, fired map[string]int) (lost, repeated int) {
	if l.entity != "fooled" {
		return 0, 0
	}
	return fired[l.proxy+"-loses"], fired[l.proxy+"-repeats"] + fired[l.proxy+"-keeps"]
}

// drain receives until all that is owed has come, and every lock has had time to lapse.
func drain(lanes []*lane, fired map[string]int) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, l := range lanes {
		begin := time.Now()
		mayLose, _ := allowance(l, fired)
		l.lastArrival = begin
		running.Go(func() {
			l.run(0, func() bool {
				_, lost, _ := l.tally()
				return (lost > mayLose || time.Since(l.lastArrival) < 2*lock) && time.Since(begin) < harness.Patience
			})
		})
	}
}

func checkMessages(t *testing.T, l *lane, fired map[string]int) {
	once, lost, repeated := l.tally()
	mayLose, mayRepeat := allowance(l, fired)
	report := t.Logf
	if lost > mayLose || repeated > mayRepeat || l.corrupt > 0 || once == 0 {
		report = t.Errorf
	}
	report("%s/%s: %d messages in %d visits: %d arrived once, %d met an error, %d lost (faults lost %d), %d repeated (faults repeated %d), %d corrupt",
		l.proxy, l.entity, len(l.fates), l.visits, once, len(l.fates)-once-lost-repeated, lost, mayLose, repeated, mayRepeat, l.corrupt)
}

// checkAtRest requires that the clients have left nothing behind.
func checkAtRest(t *testing.T, s *harness.Server, before metrics) {
	// The listener for the Kafka node stays. The scrape's own goroutines come and go.
	const keptDescriptors, keptGoroutines = 1, 2 + 3
	var now metrics
	defer func() {
		t.Logf("at rest: %.0f goroutines and %.0f descriptors, from %.0f and %.0f; %.0f events took %.0f s of CPU",
			now[goroutines], now[descriptors], before[goroutines], before[descriptors], now["skewproxy_events_total"], now["process_cpu_seconds_total"])
	}()
	s.Await(t, "goroutines and descriptors to return to their level", func() bool {
		now = s.Metrics(t)
		return now[goroutines] <= before[goroutines]+keptGoroutines && now[descriptors] <= before[descriptors]+keptDescriptors
	})
}

// checkFlat compares the end with the middle, by when the bounded tables have filled.
func checkFlat(t *testing.T, floors []metrics) {
	middle, end := floors[periods/2-1], floors[periods-1]
	for name, noise := range (metrics{heap: mib, resident: 4 * mib, goroutines: 20, descriptors: 8}) {
		if end[name] > 1.05*middle[name]+noise {
			t.Errorf("%s grew from %.0f to %.0f", name, middle[name], end[name])
		}
	}
}
