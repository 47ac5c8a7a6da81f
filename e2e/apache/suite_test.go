// Package apache tests skewproxy on Apache Kafka, and the Kafka clients in Java and Python.
package apache

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

var full = os.Getenv("SKEWPROXY_FULL") == "1"

// patience replaces a scenario's duration, in which a JVM may not even start on a busy machine. A run still ends at recovery.
const patience = "3m"

func java(t *testing.T, options ...string) []string {
	return harness.Java(t, "kafka", flags(options)...)
}

// python runs a driver of drivers/python with the packages of requirements-NAME.txt.
func python(t *testing.T, requirements, driver string, options ...string) []string {
	interpreter := harness.PythonWith(t, "drivers/python/requirements-"+requirements+".txt")
	return append([]string{interpreter, harness.Path("drivers", "python", driver)}, flags(options)...)
}

func flags(options []string) (flags []string) {
	for _, option := range options {
		flags = append(flags, "--option", option)
	}
	return flags
}

// certify requires that every case of a suite passes. A case in mayFail may also fail the assertion named there.
func certify(t *testing.T, suite []string, broker string, driver []string, mayFail map[string]string) {
	t.Helper()
	harness.ApacheKafka(t)
	r := harness.Judge(t, "certify", slices.Concat(suite, []string{"--broker", broker, "--duration", patience, "--"}, driver)...)
	var report struct {
		Suite struct {
			Cases []struct{ Name, Status, Detail string }
		}
	}
	data, err := os.ReadFile(filepath.Join(r.Dir, "report.json"))
	check(t, err)
	check(t, json.Unmarshal(data, &report))
	if len(report.Suite.Cases) == 0 {
		t.Fatalf("the report has no cases\n%s", r.Output)
	}
	for _, c := range report.Suite.Cases {
		assertion, allowed := mayFail[c.Name]
		if c.Status != "pass" && c.Status != "other-shard" && (!allowed || c.Status != "fail" || !strings.HasPrefix(c.Detail, assertion+":")) {
			t.Errorf("%s is %s: %s", c.Name, c.Status, c.Detail)
		}
	}
	if t.Failed() {
		t.Log(r.Output)
	}
}

// brokers are those that each suite must give the same verdicts on.
func brokers() []string {
	if full {
		return []string{"apache", "kfake"}
	}
	return []string{"apache"}
}

func TestTheJavaClientsSuite(t *testing.T) {
	t.Parallel()
	for _, broker := range brokers() {
		// Runs take turns on one Apache Kafka, so each shard has its own.
		for _, shard := range []string{"1/2", "2/2"} {
			harness.Parallel(t, broker+" "+shard, func(t *testing.T) {
				// Without idempotence, the client resends its batches in the wrong order whenever several were in flight.
				suite := []string{"kafka", "--set", "throttles=1000", "--shard", shard}
				certify(t, suite, broker, java(t), map[string]string{"kafka/lost-produce-response": "in-order"})
			})
		}
	}
}

func TestTheTransactionsSuite(t *testing.T) {
	t.Parallel()
	suite := []string{"kafka-transactions"}
	if !full {
		suite = append(suite, "--only", "fenced-producer")
	}
	drivers := map[string][]string{"java": java(t), "confluent-kafka": python(t, "kafka", "kafka_driver.py")}
	for name, driver := range drivers {
		harness.Parallel(t, name, func(t *testing.T) {
			if certify(t, suite, "kfake", driver, nil); full {
				certify(t, suite, "apache", driver, nil)
			}
		})
	}
}
