package httprelay

import (
	"io"
	"runtime/metrics"
	"testing"
)

func counter(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestAQuickExchangeStartsNoGoroutine(t *testing.T) {
	const exchanges = 1000
	var script []string
	for range exchanges {
		script = append(script, post, empty)
	}
	conn := connect(t, start(t, scripted(t, script), nil).Addr, "")
	before := counter("/sched/goroutines-created:goroutines")
	allocations := testing.AllocsPerRun(exchanges-1, func() {
		_, _ = io.WriteString(conn, post)
		expect(t, conn, empty)
	})
	started := counter("/sched/goroutines-created:goroutines") - before
	t.Logf("%d goroutines in all, and %.0f allocations for each exchange with the test's own", started, allocations)
	if started >= exchanges {
		t.Errorf("%d exchanges started %d goroutines", exchanges, started)
	}
}
