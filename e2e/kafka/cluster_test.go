package kafka_test

import (
	"bufio"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

type countingListener struct {
	net.Listener
	accepted *atomic.Int32
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.accepted.Add(1)
	}
	return conn, err
}

// restlessCluster has three nodes, and moves every leader just before the second
// Produce and the first Fetch. It counts the connections that it accepts.
func restlessCluster(t *testing.T) (addr string, accepted *atomic.Int32) {
	accepted = new(atomic.Int32)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.SeedTopics(3, "skewproxy"), kfake.ListenFn(func(network, addr string) (net.Listener, error) {
		l, err := net.Listen(network, addr)
		return countingListener{l, accepted}, err
	}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	lead := func(shift int32) {
		for p := range int32(3) {
			if err := cluster.MoveTopicPartition("skewproxy", p, (p+shift)%3); err != nil {
				t.Error(err)
			}
		}
	}
	lead(0)
	moveAt := func(key kmsg.Key, nth int, shift int32) {
		cluster.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			if nth--; nth == 0 {
				cluster.SleepControl(func() { lead(shift) })
			}
			return nil, nil, false
		})
	}
	moveAt(kmsg.Produce, 2, 1)
	moveAt(kmsg.Fetch, 1, 2)
	return cluster.ListenAddrs()[0], accepted
}

// roundTrip has a client produce twelve records, and then consume them in a group.
func roundTrip(client []string) []string {
	return slices.Concat([]string{"sh", "-c", `"$@" --role produce --count 12 --interval 150ms && "$@" --role consume --count 12`, "sh"}, client)
}

func TestNoConnectionGoesRoundTheProxy(t *testing.T) {
	t.Parallel()
	const scenario = `
proxies: {kafka: {protocol: kafka}}
assertions: [{type: finishes}, {type: no-loss}, {type: no-duplicates}, {type: in-order}, {type: idle-hang}]`
	for name, c := range map[string]struct {
		client func(*testing.T, ...string) []string
		codec  string
	}{"franz-go": {franz, "zstd"}, "sarama": {sarama, "snappy"}, "kafkajs": {kafkajs, "gzip"}, "confluent-kafka": {confluent, "lz4"}} {
		harness.Parallel(t, name, func(t *testing.T) {
			addr, accepted := restlessCluster(t)
			r := harness.Run(t, harness.File(t, "cluster.yaml", scenario), roundTrip(c.client(t, "--option", "compression="+c.codec)), "--upstream", addr)
			r.Passes(t)
			trace := r.Trace(t)
			for _, want := range []string{`"node":"0"`, `"node":"1"`, `"node":"2"`, `"op":"deliver"`, `"op":"settle"`, "NOT_LEADER_OR_FOLLOWER"} {
				if !strings.Contains(trace, want) {
					t.Errorf("the trace has no %s", want)
				}
			}
			// skewproxy makes one connection of its own, to see that the upstream is there.
			if relayed := strings.Count(trace, `"op":"connect","side":"request","one_way":true`); int(accepted.Load()) > relayed+1 {
				t.Errorf("the cluster accepted %d connections, and the proxy relayed %d", accepted.Load(), relayed)
			}
		})
	}
}

// mockCluster starts librdkafka's mock cluster, which lives as long as kcat waits for input.
func mockCluster(t *testing.T) string {
	cmd := exec.CommandContext(t.Context(), harness.Tool(t, "kcat"), "-P", "-t", "skewproxy", "-b", "127.0.0.1:1", "-X", "test.mock.num.brokers=3")
	_, inErr := cmd.StdinPipe()
	stderr, outErr := cmd.StderrPipe()
	if err := cmd.Start(); err != nil || inErr != nil || outErr != nil {
		t.Fatal(err, inErr, outErr)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	announced := regexp.MustCompile(`replaced with (127\.0\.0\.1:\d+)`)
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if found := announced.FindStringSubmatch(lines.Text()); found != nil {
			return found[1]
		}
	}
	t.Fatal("kcat did not announce its mock cluster")
	return ""
}

func TestKafkajsOnLibrdkafkasMockAsTsharkSeesIt(t *testing.T) {
	t.Parallel()
	scenario := harness.File(t, "mock.yaml", `
proxies: {kafka: {protocol: kafka}}
faults: [{type: throttle, time: 37ms}]
assertions: [{type: finishes}, {type: no-loss}, {type: idle-hang}]`)
	listen := harness.FreeAddr(t)
	tap := harness.Capture(t, listen)
	// The mock has no controller, which kafkajs would ask for a producer id.
	client := append([]string{"env", "KAFKA_BOOTSTRAP_SERVERS=" + tap.Addr}, roundTrip(kafkajs(t, "--option", "idempotent=false"))...)
	harness.Run(t, scenario, client, "--upstream", mockCluster(t), "--listen", listen).Passes(t)
	tap.WellFormed(t, "kafka")
	if got := slices.Compact(tap.Fields(t, "kafka", "kafka.throttle_time", "kafka.throttle_time")); !slices.Equal(got, []string{"37"}) {
		t.Errorf("tshark read the throttle times %q, want 37", got)
	}
}
