package certify

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func TestThePageOfARealRun(t *testing.T) {
	t.Parallel()
	r := certify(t, "servicebus", harness.Node(t, "servicebus", "driver.js"), "--only", "lock-skew", "--set", "lock=4s")
	r.Exits(t, 1)
	if err := os.Remove(filepath.Join(r.Dir, "report.html")); err != nil {
		t.Fatal(err)
	}
	harness.Exec(t, "report", r.Dir).Exits(t, 1)
	page := openReport(t, r.Dir)
	page.want(`[...document.querySelectorAll('.matrix td:first-child')].map((cell) => cell.textContent).join() === '✓ pass,✗ fail'`)
	page.want(`['.lock', '.shown', '.fault', '.moment'].every((part) => document.querySelector('.chart ' + part))`)
	page.want(`document.querySelector('.chart').textContent.includes('skewproxy #1')`)
	page.follow(".finding a")
	page.want(`document.querySelector('.events .picked').textContent.includes('shown as') && !!document.querySelector('.chart .picked')`)
	page.want(`(() => {
		const chart = document.querySelector('.chart'), [zoomIn, , whole] = document.querySelectorAll('.tools button');
		const before = chart.innerHTML, { left, width } = chart.getBoundingClientRect();
		const changes = (action) => { action(); const changed = chart.innerHTML !== before; whole.click(); return changed; };
		const drag = () => [['pointerdown', 0.4], ['pointerup', 0.6]].forEach(([type, x]) =>
			chart.dispatchEvent(new PointerEvent(type, { clientX: left + x * width, bubbles: true })));
		return changes(() => zoomIn.click()) && changes(drag) && chart.innerHTML === before;
	})()`)
	page.follow(".matrix a")
	page.want(`!!document.querySelector('#run-0[open] .chart') && performance.getEntriesByType('resource').length === 0`)
}

func TestHostileTextStaysTextInEveryReport(t *testing.T) {
	t.Parallel()
	const text = "</script><img src=x onerror=alert(1)>\x1b[2J\u202e"
	scenario := writeJSON(t, filepath.Join(t.TempDir(), "s.json"), object{
		"summary": text, "proxies": object{"p": object{"protocol": "servicebus"}}, "setup": object{"entity": text, "messages": 1},
		"driver": object{"workload": object{"options": object{"act": "hostile", "text": text}}},
	})
	r := harness.Run(t, scenario, toy, "--driver")
	r.Exits(t, 1)
	for _, name := range []string{"junit.xml", "summary.md", "report.html"} {
		if strings.ContainsAny(readFile(t, r.Dir, name)+r.Output, "\x1b\u202e") {
			t.Errorf("%s or the terminal has a control character", name)
		}
	}
	page := openReport(t, r.Dir)
	page.want(`document.images.length === 0 && document.scripts.length === 2`)
	page.want(`['h1', '.events', '.chart'].every((part) => document.querySelector(part).textContent.includes('</script><img src=x'))`)
}

func TestThePageOfAMillionEventsIsSmall(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file, err := os.Create(filepath.Join(dir, "trace.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	trace := bufio.NewWriter(file)
	fmt.Fprintln(trace, `{"skewproxy_trace":1}`)
	for seq := 1; seq <= 1_000_000; seq++ {
		fmt.Fprintf(trace, `{"seq":%d,"at":%[1]d00000,"op":"deliver","items":[{"message":"%[1]d"}]}`+"\n", seq)
	}
	if trace.Flush() != nil || file.Close() != nil {
		t.Fatal("the trace could not be written")
	}
	failure := object{"verdict": "fail", "findings": []object{{"summary": "Far in.", "events": []int{654321}}}}
	writeJSON(t, filepath.Join(dir, "report.json"), object{"version": 1, "verdict": "fail", "runs": []object{
		{"scenario": "long", "verdict": "fail", "trace": "trace.jsonl", "assertions": []object{failure}},
	}})
	r := harness.Exec(t, "report", dir)
	r.Exits(t, 1)
	size, page := len(readFile(t, dir, "report.html")), openReport(t, dir)
	if size > 1<<20 {
		t.Errorf("the page has %d bytes", size)
	}
	page.follow(".finding a")
	page.want(`document.querySelector('.events .picked').textContent.includes('#654321')`)
	page.want(`document.querySelector('.tools').textContent.includes('of 1,000,000 events') && document.querySelectorAll('*').length < 20000`)
	t.Logf("%d bytes, made in %s and loaded in %.0f ms", size, r.Took, page.eval(`performance.getEntriesByType('navigation')[0].duration`))
}
