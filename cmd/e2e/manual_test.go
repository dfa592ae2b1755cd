package e2e

import (
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/manual"
)

const (
	brokerConf = `printf 'brokerName=broker-a\nflushDiskType=ASYNC_FLUSH\n' > broker.conf`
	// The least that passes for RocketMQ's store. The Java suite imports real ones.
	rocketMQStore = `mkdir -p store/config store/commitlog
		echo '{"topicConfigTable": {"orders": {"topicName": "orders", "readQueueNums": 1, "writeQueueNums": 1, "perm": 6}}}' > store/config/topics.json`
	threeDeadLetters = `apogee group create billing
		apogee topic create '%DLQ%billing' --queues 1
		apogee send orders x
		seq 3 | apogee send '%DLQ%billing' --property RETRY_TOPIC=orders`
)

func awaitThreeInSync(group string) string {
	return `await 'apogee cluster status | grep "^` + group + `: master 127.*3 in sync"'`
}

// goEnvironment lets the go command use the caches of the real home directory.
func goEnvironment(t *testing.T) string {
	settings, err := exec.Command("go", "env").Output()
	require.NoError(t, err)
	kept := regexp.MustCompile(`(?m)^(GOCACHE|GOMODCACHE|GOFLAGS|GOROOT|GOTOOLCHAIN)=.*`).FindAllString(string(settings), -1)
	return "export CGO_ENABLED=0 " + strings.Join(kept, " ")
}

// likePrinted matches the output that a page shows, whatever the widths of its columns and the given parts.
func likePrinted(block, varies string) string {
	parts := regexp.MustCompile(varies).Split(block, -1)
	for i, part := range parts {
		parts[i] = regexp.MustCompile(` +`).ReplaceAllString(regexp.QuoteMeta(part), " +")
	}
	return "^" + strings.Join(parts, "(?:"+varies+")") + "$"
}

// walksOfPages has the walks that need more than a running daemon. Pages that share one are followed in its order.
func walksOfPages(t *testing.T) map[string]manual.Walk {
	shown := func(page string) string { return manual.Page(t, page).Blocks("")[0] }
	return map[string]manual.Walk{
		"README.md docs/cli.md docs/topics.md docs/monitoring.md docs/install.md": {
			Before: map[string]string{"apogee serve": "stop"},
			Given:  goEnvironment(t) + "\ncd $clone\nPATH=~/go/bin:$PATH",
			Prints: map[string]string{
				"apogee tail orders": " hello\n", "apogee tail payments": `paid  \{"total": 42\}`, "apogee bench": "(?s)send: passed.*consume: passed.*latency: passed",
				"apogee topic purge orders --before": "Purged 0 messages", "apogee topic purge orders": "Purged 1 message ",
				"curl -sS http://127.0.0.1:5557/readyz": "^ok\n", "curl -sS http://127.0.0.1:5557/metrics": `rocketmq_messages_in_total\{.*topic="payments".* 1\n`,
			},
		},
		"docs/configuration.md": {
			Given:  brokerConf,
			Before: map[string]string{"apogee namesrv": "stop", "apogee serve --bindAddress": "stop"},
			Prints: map[string]string{"apogee serve -c": "\nflushDiskType=ASYNC_FLUSH\n", "apogee serve --bindAddress": `"broker":"192.0.2.10:10911"`},
		},
		"docs/migration.md": {
			Given:  brokerConf + "\n" + rocketMQStore,
			Prints: map[string]string{"apogee import": "/apogee-store"},
		},
		"docs/testing.md": {
			Examples: []string{"python3 <<'END'\n" + manual.Page(t, "docs/testing.md").Blocks("python")[0] + "END"},
			Prints:   map[string]string{"python3": `(?m)^127\.0\.0\.1:\d+$`, "apogee serve --ephemeral": `(?m)^\{"namesrv":`},
		},
		"docs/dead-letters.md": {
			Given:  "apogee serve\n" + threeDeadLetters,
			Prints: map[string]string{"apogee dlq list": `billing +broker-a +3 `, "apogee dlq redrive billing --max": `billing +broker-a +2 `, "apogee dlq redrive billing --rate": `billing +broker-a +0 `},
		},
		"docs/security.md": {Prints: map[string]string{"apogee acl grant": "Granted Pub,Sub"}},
		"docs/recovery.md": {
			Given:    "apogee serve",
			Examples: []string{"apogee actors"},
			Before:   map[string]string{"apogee store verify": "apogee send orders hello\nstop", "apogee store backup": "apogee serve", "apogee serve": "stop"},
			Prints:   map[string]string{"apogee actors": likePrinted(shown("docs/recovery.md"), `\d+`), "apogee store verify": "1 intact message, no damage"},
		},
		"docs/cluster.md": {
			Patient: true,
			Finally: awaitThreeInSync("broker-b"),
			Prints:  map[string]string{"apogee cluster status": likePrinted(shown("docs/cluster.md"), `127\.0\.0\.\d|master|follower|[\d.]+ (?:Ki)?B|epoch \d+`)},
		},
		"docs/replication.md": {
			Patient: true,
			Prints:  map[string]string{"apogee status": "(?s):10911 +master .*:11011 +slave "},
		},
	}
}

func TestManualWorksAsWritten(t *testing.T) {
	t.Parallel()
	walks := walksOfPages(t)
	named := strings.Fields(strings.Join(slices.Collect(maps.Keys(walks)), " "))
	for _, page := range manual.Pages(t) {
		if !slices.Contains(named, page) {
			walks[page] = manual.Walk{Given: "apogee serve"}
		}
	}
	for pages, walk := range walks {
		for page := range strings.FieldsSeq(pages) {
			walk.Examples = append(walk.Examples, manual.Walked(t, page)...)
		}
		if len(walk.Examples) > 0 || walk.Prints != nil {
			t.Run(strings.ReplaceAll(pages, "docs/", ""), walk.Follow)
		}
	}
}
