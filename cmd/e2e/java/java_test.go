//go:build java

// Package java runs the JUnit suites in src against the built binary. It needs Java 25 and Maven 3.10:
//
//	go test -tags java ./cmd/e2e/java
//	go test -tags java ./cmd/e2e/java -run /client5 -class SendTest
package java

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
)

var class = flag.String("class", "", "run only this JUnit `Class` or Class#method")

var totals = regexp.MustCompile(`(?m)Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$`)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestSuites(t *testing.T) {
	found := false
	for _, suite := range []struct {
		profile string
		sources []string
	}{
		{"client4", []string{"shared", "client4"}},
		{"client5", []string{"shared", "client5"}},
		{"spring", []string{"spring"}},
		{"import", []string{"import"}},
		{"grpc5", []string{"grpc", "grpc5"}},
		{"grpc-spring", []string{"grpc", "grpc-spring"}},
	} {
		if *class == "" || holdsClass(suite.sources) {
			found = true
			t.Run(suite.profile, func(t *testing.T) {
				runSuite(t, suite.profile)
				if suite.profile == "client5" && (*class == "" || *class == "MqAdminTest") {
					t.Run("manual", followMqadminExamples)
				}
			})
		}
	}
	require.True(t, found, "no suite has the class %s", *class)
}

func holdsClass(sources []string) bool {
	name, _, _ := strings.Cut(*class, "#")
	for _, source := range sources {
		if _, err := os.Stat(filepath.Join("src", source, "apogee", name+".java")); err == nil {
			return true
		}
	}
	return false
}

func runSuite(t *testing.T, profile string) {
	scratch := filepath.Join("target", profile, "scratch")
	require.NoError(t, os.RemoveAll(scratch))
	maven := exec.CommandContext(t.Context(), "mvn", "--batch-mode", "--no-transfer-progress", "-P"+profile, "test", "-Dapogee.binary="+harness.Binary(t))
	if *class != "" {
		maven.Args = append(maven.Args, "-Dtest="+*class)
	}
	// Short runs start sooner without the optimizing compiler.
	maven.Env = append(os.Environ(), "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "+os.Getenv("MAVEN_OPTS"))
	output, err := maven.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v; the logs of daemons and clients are in %s", output, err, scratch)
	}
	t.Logf("%s", totals.Find(output))
}
