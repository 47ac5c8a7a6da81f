package apache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	minKafka, minJava = 4, 17

	javaAdvice = "install one, such as Debian's default-jre-headless, and put java on PATH or set JAVA_HOME"
	jarsAdvice = "unpack Kafka 4 from https://kafka.apache.org/downloads and set KAFKA_HOME to that folder, " +
		"or copy org.apache.kafka:kafka_2.13 and its runtime dependencies from Maven into $KAFKA_HOME/libs"
)

var (
	brokerJar   = regexp.MustCompile(`^kafka_2\.\d+-(\d+)\..*\.jar$`)
	javaVersion = regexp.MustCompile(`version "(?:1\.)?(\d+)`)
)

// installation is the user's Java and Kafka.
type installation struct{ java, libs string }

// findInstallation returns an error that says how to get whatever is missing.
func findInstallation(ctx context.Context) (in installation, err error) {
	var missing []string
	if in.libs, err = findJars(); err != nil {
		missing = append(missing, fmt.Sprintf("Apache Kafka's jars (%v); %s", err, jarsAdvice))
	}
	if in.java, err = findJava(ctx); err != nil {
		missing = append(missing, fmt.Sprintf("Java %d or later (%v); %s", minJava, err, javaAdvice))
	}
	if len(missing) > 0 {
		return in, fmt.Errorf("the broker apache needs %s", strings.Join(missing, ". It also needs "))
	}
	return in, nil
}

func findJars() (string, error) {
	home := os.Getenv("KAFKA_HOME")
	if home == "" {
		return "", errors.New("KAFKA_HOME is not set")
	}
	libs, err := filepath.Abs(filepath.Join(home, "libs"))
	if err != nil {
		return "", err
	}
	files, err := os.ReadDir(libs)
	if err != nil {
		return "", err
	}
	for _, file := range files {
		if m := brokerJar.FindStringSubmatch(file.Name()); m != nil {
			if major, _ := strconv.Atoi(m[1]); major < minKafka {
				return "", fmt.Errorf("%s is older than Kafka %d", file.Name(), minKafka)
			}
			return libs, nil
		}
	}
	return "", fmt.Errorf("%s holds no kafka_2.13-*.jar", libs)
}

// findJava prefers JAVA_HOME, as Kafka's own scripts do.
func findJava(ctx context.Context) (string, error) {
	name := "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		name = filepath.Join(home, "bin", name)
	}
	java, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	banner, err := exec.CommandContext(ctx, java, "-version").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s -version: %w", java, err)
	}
	if m := javaVersion.FindSubmatch(banner); m != nil {
		if major, _ := strconv.Atoi(string(m[1])); major < minJava {
			return "", fmt.Errorf("%s is Java %d", java, major)
		}
	}
	return filepath.Abs(java)
}

// arguments returns Java's arguments for one of Kafka's main classes. The JVM is
// tuned for a quick start, and logs warnings through either logging library that the jars may have.
func (in installation) arguments(class string, args ...string) []string {
	return slices.Concat([]string{
		"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djava.io.tmpdir=.",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dlog4j2.level=warn",
		"-cp", filepath.Join(in.libs, "*"), class,
	}, args)
}
