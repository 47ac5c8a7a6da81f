package kafka_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func habit(t *testing.T, name string, args ...string) []string {
	return append([]string{harness.GoDriver(t, "kafkahabits"), "--option", "habit=" + name}, args...)
}

func scenario(t *testing.T, text string) string { return harness.File(t, "scenario.yaml", text) }

func TestAnApplicationThatOnlyLooksAliveFails(t *testing.T) {
	t.Parallel()
	harness.Parallel(t, "its consumer has died", func(t *testing.T) {
		harness.Run(t, "kafka/reset-fetch", naive(t), impatient...).Fails(t, "recovers", "stopped-consuming")
	})
	harness.Parallel(t, "it has paused for good", func(t *testing.T) {
		client := franz(t, "--option", "pause=0")
		harness.Run(t, "kafka/long-throttle", client, append(impatient, "--set", "time=500ms")...).Fails(t, "recovers", "")
	})
	harness.Parallel(t, "it sends heartbeats and never joins again", func(t *testing.T) {
		harness.Run(t, "kafka/forced-rejoin", habit(t, "never-rejoins"), impatient...).Exits(t, failed)
	})
}

func TestAProducerThatOnlyRetriesFails(t *testing.T) {
	t.Parallel()
	client := append(oldKafkajs(t, "2.0.2"), "--role", "produce", "--interval", "200ms", "--option", "forbidden=secret")
	harness.Run(t, scenario(t, `
proxies: {kafka: kafka}
declare: [keeps-publishing]
faults: [{type: error, code: TOPIC_AUTHORIZATION_FAILED, match: {native: Metadata, entity: secret}}]
assertions: [{type: idle-hang, after: 5s}]
fail_fast: true
duration: 60s`), client).Fails(t, "idle-hang", "stopped-publishing")
}

func TestAConsumerOfAnotherTopicIsToldTheCure(t *testing.T) {
	t.Parallel()
	r := harness.Run(t, "kafka/reset-fetch", franz(t, "--entity", "other"), append(impatient, "--duration", "8s")...)
	r.Exits(t, inconclusive)
	says(t, r, "--set entity=other")
}

func TestAConsumerAtTheLatestOffsetPassesOnLaterMessages(t *testing.T) {
	t.Parallel()
	r := harness.Run(t, "kafka/reset-fetch", habit(t, "starts-at-latest"))
	r.Passes(t)
	says(t, r, "completed, 10 left")
}

func TestARecordSentWithoutAcksAndLostFails(t *testing.T) {
	t.Parallel()
	harness.Run(t, "kafka/moved-producer-leader", habit(t, "no-acks"), "--driver").Fails(t, "no-loss", "")
}

func TestTheBrokersOwnTimeoutMayHideACopy(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "skewproxy"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.RequestTimedOut}) // after it has stored the batch
	client := franz(t, "--role", "produce", "--count", "2", "--option", "idempotent=false")
	r := harness.Run(t, scenario(t, "proxies: {kafka: kafka}\nassertions: [no-duplicates]"), client, "--upstream", cluster.ListenAddrs()[0])
	if verdict := r.Assertion(t, "no-duplicates").Verdict; verdict == "pass" {
		t.Errorf("no-duplicates passed\n%s", r.Output)
	}
}

func TestSoundHabitsPass(t *testing.T) {
	t.Parallel()
	harness.Parallel(t, "a slow start", func(t *testing.T) { harness.Run(t, "kafka/control-consume", habit(t, "warms-up")).Passes(t) })
	harness.Parallel(t, "a back-off for each broker", func(t *testing.T) {
		harness.Run(t, scenario(t, `
proxies: {kafka: {protocol: kafka, broker: {nodes: 3}}}
faults: [{type: disconnect, match: {op: connect, nth: 2, times: 100}}]
assertions: [retry-storm]`), habit(t, "redials")).Passes(t)
	})
	harness.Parallel(t, "many refused messages, and no retry", func(t *testing.T) {
		harness.Run(t, scenario(t, `
proxies: {kafka: kafka}
faults: [{type: error, code: INVALID_RECORD, match: {op: publish}}]
assertions: [retry-storm]`), habit(t, "never-retries", "--count", "30", "--interval", "20ms")).Passes(t)
	})
	harness.Parallel(t, "tombstones for different keys", func(t *testing.T) {
		harness.Run(t, scenario(t, `
proxies: {kafka: kafka}
faults: [{type: delay, by: 500ms, side: reply, match: {op: publish, nth: 2}}]
assertions: [no-duplicates]`), habit(t, "tombstones", "--count", "5", "--interval", "100ms")).Passes(t)
	})
}

// Each of these waits out its SDK's own request timeout of 15 to 30 s.
func TestDefaultTimeoutsPass(t *testing.T) {
	t.Parallel()
	for name, client := range map[string]func(*testing.T, ...string) []string{"franz-go": franz, "sarama": sarama} {
		harness.Parallel(t, "a lost Fetch response, on "+name, func(t *testing.T) { harness.Run(t, "kafka/lost-fetch-response", client(t)).Passes(t) })
	}
	harness.Parallel(t, "refused Fetches and a lost commit response", func(t *testing.T) {
		harness.Run(t, scenario(t, `
proxies: {kafka: kafka}
setup: {messages: 3}
faults:
  - {type: error, code: NOT_LEADER_OR_FOLLOWER, match: {op: poll, times: 5}}
  - {type: drop, side: reply, match: {op: settle, nth: 1}}
assertions: [recovers, idle-hang]
duration: 90s`), sarama(t)).Passes(t)
	})
}
