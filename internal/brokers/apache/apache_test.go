package apache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The tests that start Kafka itself are in e2e/apache.

func TestWhatIsMissingIsNamedWithItsCure(t *testing.T) {
	home := func(file, content string) string {
		dir := t.TempDir()
		path := filepath.Join(dir, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	java := func(version string) string {
		return home("bin/java", "#!/bin/sh\necho 'openjdk version \""+version+"\"' >&2\n")
	}
	kafka, java17 := home("libs/kafka_2.13-4.0.0.jar", ""), java("17.0.1")
	for _, c := range []struct{ kafka, java, says string }{
		{"", java17, "(KAFKA_HOME is not set); unpack Kafka 4"},
		{home("libs/kafka-clients-4.0.0.jar", ""), java17, "holds no kafka_2.13-*.jar"},
		{home("libs/kafka_2.12-3.9.1.jar", ""), java17, "is older than Kafka 4"},
		{kafka, java("1.8.0_402"), "is Java 8); install one"},
		{"", t.TempDir(), "It also needs Java 17"},
	} {
		t.Setenv("KAFKA_HOME", c.kafka)
		t.Setenv("JAVA_HOME", c.java)
		if _, err := findInstallation(t.Context()); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %q", err, c.says)
		}
	}
}

func TestAPropertyStaysOnItsLine(t *testing.T) {
	got := formatProperties(map[string]string{"b": "x\nlog.dirs=y\\", "a": "é😀"})
	if want := `a=\u00e9\ud83d\ude00` + "\n" + `b=x\u000alog.dirs=y\u005c` + "\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRunsTakeTurns(t *testing.T) {
	l := newLender()
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	gets := func(run int) bool { return l.awaitTurn(impatient, run) == nil }
	for range 2 {
		if !gets(1) {
			t.Fatal("a run with two proxies waits for itself")
		}
	}
	for range 2 {
		if gets(2) {
			t.Fatal("a run got its turn while another had a loan")
		}
		l.giveBack(nil)
	}
	if !gets(2) {
		t.Error("the turn did not pass on")
	}
}
