package kafka_test

import (
	"fmt"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// watch is a scenario whose idle-hang loses patience after 4s.
func watch(t *testing.T, nodes int, rest string) string {
	return harness.File(t, "watch.yaml", fmt.Sprintf(`
proxies: {kafka: {protocol: kafka, broker: {nodes: %d}}}
setup: {messages: 1, partitions: %[1]d}
assertions: [{type: idle-hang, after: 4s}]
%s`, nodes, rest))
}

// wellPast ends a run when idle-hang has had time to fail the client.
const wellPast = "until: {op: deliver, then: 7s}"

func TestNoFalseAlarm(t *testing.T) {
	t.Parallel()
	const always = "declare: [consumes-until-stopped, never-pauses]\n"
	harness.Parallel(t, "a long poll", func(t *testing.T) {
		harness.Run(t, watch(t, 1, always+wellPast), franz(t, "--option", "max_wait=6s")).Passes(t)
	})
	harness.Parallel(t, "a paused consumer", func(t *testing.T) {
		harness.Run(t, watch(t, 1, "declare: [consumes-until-stopped]\n"+wellPast), franz(t, "--option", "pause=0")).Passes(t)
	})
	harness.Parallel(t, "one paused partition", func(t *testing.T) {
		harness.Run(t, watch(t, 3, wellPast), franz(t, "--option", "pause=1")).Passes(t)
	})
	harness.Parallel(t, "a slow handler that sends no heartbeat", func(t *testing.T) {
		harness.Run(t, watch(t, 1, always+wellPast), kafkajs(t, "--handler", "20s")).Passes(t)
	})
	harness.Parallel(t, "a slow handler behind a prefetch", func(t *testing.T) {
		harness.Run(t, watch(t, 1, always+wellPast), confluent(t, "--handler", "20s")).Passes(t)
	})
	harness.Parallel(t, "a slow handler on three brokers", func(t *testing.T) {
		harness.Run(t, watch(t, 3, always+wellPast), kafkajs(t, "--handler", "20s")).Passes(t)
	})
	harness.Parallel(t, "a rebalance that leaves a member idle", func(t *testing.T) {
		scenario := always + "clients: 2\nstart: [{client: 1, when: {op: deliver}}]\nuntil: {op: heartbeat, client: 1, then: 6s}"
		harness.Run(t, watch(t, 1, scenario), sarama(t)).Passes(t)
	})
	harness.Parallel(t, "a clean shutdown", func(t *testing.T) {
		lingers := append([]string{"sh", "-c", `"$@" && sleep 6`, "sh"}, kafkajs(t, "--count", "1")...)
		harness.Run(t, watch(t, 1, ""), lingers).Passes(t)
	})
	harness.Parallel(t, "a periodic producer", func(t *testing.T) {
		producer := franz(t, "--role", "produce", "--count", "7", "--interval", "1s")
		harness.Run(t, watch(t, 1, "declare: [keeps-publishing]"), producer).Passes(t)
	})
	harness.Parallel(t, "a quiet producer owes nothing", func(t *testing.T) {
		harness.Run(t, watch(t, 1, ""), franz(t, "--role", "produce", "--count", "2", "--interval", "6s")).Exits(t, inconclusive)
	})
}

func TestAStallOnOneBrokerWhileHeartbeatsGoOn(t *testing.T) {
	t.Parallel()
	r := harness.Run(t, watch(t, 3, "declare: [never-pauses]\nfail_fast: true\nduration: 30s"), franz(t, "--option", "pause=1"))
	r.Fails(t, "idle-hang", "broker-stalled")
}
