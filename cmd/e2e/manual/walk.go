package manual

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Walk is a run of examples, each of which must succeed. The keys of its maps are how an example begins, and name the
// first that does. Its own steps are bash, and may use `await COMMAND`, `stop` for every daemon, and $clone.
type Walk struct {
	// Given is what the examples take for granted, a command in each line.
	Given    string
	Examples []string
	// Before is what the text says to do ahead of an example, such as to stop the broker.
	Before map[string]string
	// Prints is a regular expression for an example's output.
	Prints map[string]string
	// Finally checks what the last examples have left running.
	Finally string
	// Patient repeats an example until it succeeds and prints that, for a cluster that is settling.
	Patient bool
}

// foreground matches the daemons, which hold a terminal until Ctrl-C.
var foreground = regexp.MustCompile(`^(apogee|go run ./cmd/apogee) (serve|namesrv|broker)\b`)

var (
	returnsAtOnce = regexp.MustCompile(` -[pm]$|&$`)
	follows       = regexp.MustCompile(`^apogee tail .* -f\b`)
	confirms      = regexp.MustCompile(`^apogee \w+ (delete|purge|reset|revoke) `)
	unasked       = regexp.MustCompile(` --(yes|dry-run)\b`)
	asksPassword  = regexp.MustCompile(`^apogee user (create|password) [^<]*$`)
	benchmarks    = regexp.MustCompile(`^apogee bench\b`)
)

// Follow types the examples into a new shell.
func (w Walk) Follow(t *testing.T) {
	t.Helper()
	s := newShell(t)
	s.enterAll(w.Given)
	before, prints := maps.Clone(w.Before), maps.Clone(w.Prints)
	for _, example := range w.Examples {
		s.enterAll(take(before, example))
		want := take(prints, example)
		require.False(t, want == "" && NeedsJava(example), "mqadmin exits with status 0 after an error too, so say what this prints: %s", example)
		if w.Patient {
			s.expect(example, want, func() string { return s.run("await " + quote(example) + " && cat $scratch/awaited") })
		} else {
			output := s.enter(example)
			s.expect(example, want, func() string { return output })
		}
	}
	s.enterAll(w.Finally)
	require.Empty(t, before, "steps before examples that are gone")
	require.Empty(t, prints, "the output of examples that are gone")
}

// expect looks at the file that output names until it matches, since an example may still be running.
func (s *shell) expect(example, pattern string, output func() string) {
	s.t.Helper()
	want := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		got := s.read(output())
		if want.MatchString(got) {
			return
		}
		require.True(s.t, time.Now().Before(deadline), "%s\ndid not print %s, but:\n%s", example, pattern, got)
	}
}

// take removes and returns the value of the longest key that the example begins with.
func take(values map[string]string, example string) string {
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(values))) {
		if strings.HasPrefix(example, key) {
			defer delete(values, key)
			return values[key]
		}
	}
	return ""
}

func (s *shell) enterAll(script string) {
	s.t.Helper()
	for _, command := range Commands(script) {
		s.enter(command)
	}
}

// enter does what a person would: it leaves a daemon running as if in another terminal, and answers questions.
func (s *shell) enter(command string) (output string) {
	s.t.Helper()
	atTerminal := func(answers string) string {
		return s.run(fmt.Sprintf("printf %s | script --quiet --return --command %s /dev/null", quote(answers), quote(command)))
	}
	switch {
	case foreground.MatchString(command) && !returnsAtOnce.MatchString(command):
		output = s.run(command + " &")
		s.run(fmt.Sprintf(`until grep -q 'Apogee is listening' %s; do kill -0 $! || break; sleep 0.02; done; cat %[1]s; kill -0 $!`, quote(output)))
		return output
	case follows.MatchString(command):
		return s.run(command + " &")
	case confirms.MatchString(command) && !unasked.MatchString(command):
		return atTerminal(`y\n`)
	case asksPassword.MatchString(command):
		return atTerminal(`a-password\na-password\n`)
	case benchmarks.MatchString(command):
		return s.run(command + " --count 100") // or it would send for seconds, as fast as it can
	}
	return s.run(command)
}
