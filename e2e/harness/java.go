package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// quickJava is a JVM that is cheap to start.
var quickJava = []string{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}

// Java builds drivers/java, and returns the command that runs one of its modules.
func Java(t testing.TB, module string, args ...string) []string {
	t.Helper()
	return slices.Concat(quickJava, []string{"-jar", jar(t, module)}, args)
}

// JavaClass is Java for another of a module's main classes.
func JavaClass(t testing.TB, module, class string, args ...string) []string {
	t.Helper()
	return slices.Concat(quickJava, []string{"-cp", jar(t, module), "skewproxy." + module + "." + class}, args)
}

// JavaOn is Java with another version of the module's SDK.
func JavaOn(t testing.TB, module, version string, args ...string) []string {
	t.Helper()
	return slices.Concat(quickJava, []string{"-jar", jar(t, module, "-pl", module, "-am", "-D"+module+".version="+version)}, args)
}

func jar(t testing.TB, module string, mavenFlags ...string) string {
	t.Helper()
	return filepath.Join(installedBy(t, "java-drivers.sh", mavenFlags...), module, "target", module+".jar")
}

// ApacheKafka fetches Apache Kafka, and sets KAFKA_HOME for every later command of this test binary.
func ApacheKafka(t testing.TB) {
	t.Helper()
	if err := os.Setenv("KAFKA_HOME", installedBy(t, "apache-kafka.sh")); err != nil {
		t.Fatal(err)
	}
}

// installedBy runs a script that installs something once, and returns the folder that it prints.
func installedBy(t testing.TB, script string, args ...string) string {
	t.Helper()
	var log strings.Builder
	cmd := exec.Command(Path("scripts", script), args...)
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &log)
	}
	return strings.TrimSpace(string(out))
}
