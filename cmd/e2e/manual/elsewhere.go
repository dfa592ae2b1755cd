package manual

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// notWalked says why these commands are in no walk. Every command of a shell block that this file does not name must be in one.
var notWalked = map[string]string{
	`^sudo apt `:                          "needs root, and systemd for the service",
	`^docker |^export .* CLUSTER_SECRET=`: "needs a container engine; cmd/deploy tests the files' settings",
	`^cmd/deploy/release`:                 "compiles for four systems, which takes minutes",
	`^go test |^npx .* tsc `:              "is a check itself, or the long form of one",
	`^go run ./benchmarks/|^go build `:    "measures or injects faults for minutes",
	`^apogee bench --chaos`:               "takes a minute; cmd/apogee tests a short run",
	`^go mod `:                            "needs the network, and a module of the reader's",
}

// notWalkedOn is how more such commands begin, by their page.
var notWalkedOn = map[string]string{
	"docs/examples.md":      "",            // all: a program, which a test of its own runs
	"docs/grpc-examples.md": "",            // all: package sdks follows that page
	"docs/benchmarks.md":    "go install ", // prepares long measurements
}

// Walked returns the commands of a page that are walked without Java.
func Walked(t testing.TB, page string) []string {
	t.Helper()
	prefix, listed := notWalkedOn[page]
	return slices.DeleteFunc(Runnable(Page(t, page).Commands()), func(command string) bool {
		return NeedsJava(command) || listed && strings.HasPrefix(command, prefix)
	})
}

// Runnable leaves out the commands that no walk can run.
func Runnable(commands []string) []string {
	return slices.DeleteFunc(commands, func(command string) bool {
		for pattern := range notWalked {
			if regexp.MustCompile(pattern).MatchString(command) {
				return true
			}
		}
		return false
	})
}

// NeedsJava tells the commands that are walked with the Java suites.
func NeedsJava(command string) bool { return strings.HasPrefix(command, "mqadmin ") }
