package apache

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// wordCount is a scenario for the Streams application, with room for its faults and assertions.
const wordCount = `
proxies: {kafka: {protocol: kafka}}
setup:
  - {entity: words, messages: 6, partitions: 2, body: red green red}
  - {entity: words-counts}
faults: [%s]
assertions: [%s]
until: {op: settle, entity: words-counts, quiet: 10s}
duration: 5m
`

var printedCount = regexp.MustCompile(`(?m)^(red|green)=(\d+)$`)

// countWords requires a pass, and that the highest count of each word is the true one.
func countWords(t *testing.T, broker, fault, assertions string, settings ...string) {
	t.Helper()
	harness.ApacheKafka(t)
	scenario := harness.File(t, "streams.yaml", fmt.Sprintf(wordCount, fault, assertions))
	r := harness.Run(t, scenario, harness.Java(t, "streams", settings...), "--broker", broker)
	r.Passes(t)
	log, err := os.ReadFile(filepath.Join(r.Dir, filepath.Dir(r.Report.Runs[0].Trace), "client-0.log"))
	check(t, err)
	highest := map[string]int{}
	for _, m := range printedCount.FindAllStringSubmatch(string(log), -1) {
		count, _ := strconv.Atoi(m[2])
		highest[m[1]] = max(highest[m[1]], count)
	}
	if highest["red"] != 12 || highest["green"] != 6 {
		t.Errorf("the counts are %v, want 12 red and 6 green\n%s", highest, r.Output)
	}
}

func TestStreamsCountsRightOnBothBrokers(t *testing.T) {
	t.Parallel()
	for _, broker := range []string{"kfake", "apache"} {
		t.Run(broker, func(t *testing.T) { countWords(t, broker, "", "no-loss, in-order", "commit.interval.ms=500") })
	}
}

func TestStreamsCountsExactlyOnceUnderFaults(t *testing.T) {
	t.Parallel()
	faults := map[string]string{"lost-reply": "{type: disconnect, how: reset, side: reply, match: {native: EndTxn, outcome: complete, nth: 1}}"}
	if full {
		faults["fenced"] = "{type: error, code: PRODUCER_FENCED, match: {native: EndTxn, outcome: complete, nth: 1}}"
		faults["killed"] = "{type: kill-client, side: reply, match: {native: TxnOffsetCommit}}"
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			countWords(t, "apache", fault, "exactly-once", "processing.guarantee=exactly_once_v2")
		})
	}
}

func TestOffsetsCommittedOutsideTheTransactionFail(t *testing.T) {
	t.Parallel()
	run := func(options ...string) harness.Result {
		return harness.Run(t, "kafka/control-transform", java(t, options...), "--driver", "--duration", patience)
	}
	run("strategy=fragile").Fails(t, "exactly-once", "offsets-outside")
	run().Passes(t)
}
