package e2e

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/cmd/e2e/manual"
)

const (
	withOrders = `apogee serve
		apogee send orders x --tag paid --key order-17 --property region=eu`
	withBilling = `apogee group create billing
		apogee group reset billing --topic orders --to earliest --yes`
	withAdmin = `export APOGEE_INIT_AUTHENTICATION_USER=admin:a-password APOGEE_USER=admin APOGEE_PASSWORD=a-password
		apogee serve --authenticationEnabled --authorizationEnabled
		echo a-password > password.txt`
	threeNodes = `for n in 1 2 3; do
		apogee serve --peers=127.0.0.1,127.0.0.2,127.0.0.3 --bindAddress=127.0.0.$n --storePathRootDir=store-$n --brokerName=broker-b &
		done`
)

// walksOfHelp are by the first word after apogee. Each has the examples of that command and of all beneath it.
var walksOfHelp = map[string]manual.Walk{
	"":       {Prints: map[string]string{"apogee send": " hello\n"}},
	"acl":    {Given: withAdmin + "\napogee user create shop < password.txt\napogee user create billing < password.txt"},
	"actors": {Given: "apogee serve --enableFaultInjection\napogee send orders x", Before: map[string]string{"apogee actors crash topic/": "await 'apogee send orders x'"}},
	"bench":  {Given: "apogee serve"},
	"broker": {Given: brokerConf + "\napogee namesrv", Before: map[string]string{"apogee broker -n": "stop\nrm -r .apogee"}},
	"cluster": {
		Given:   threeNodes + "\n" + awaitThreeInSync("broker-b"),
		Before:  map[string]string{"apogee cluster remove": "kill -9 $!"},
		Patient: true,
	},
	"completion": {},
	"dlq":        {Given: "apogee serve\n" + threeDeadLetters},
	"group": {
		Given:  withOrders + "\n" + withBilling,
		Before: map[string]string{"apogee group create": "apogee group delete billing --yes", "apogee group list": withBilling},
	},
	"help":    {},
	"import":  {Given: brokerConf + "\n" + rocketMQStore},
	"message": {Given: withOrders + "\napogee send orders y --property UNIQ_KEY=7F000001A3B018B4AAC2512D4B900000"},
	"namesrv": {},
	"send":    {Given: "apogee serve\necho {} > order.json\nseq 2 > orders.jsonl"},
	"serve":   {Given: brokerConf, Before: map[string]string{"apogee serve -c": "stop"}},
	"status":  {Given: "apogee serve --alertsOff=disk_full"},
	"store":   {Given: withOrders, Before: map[string]string{"apogee serve": "stop"}},
	"tail":    {Given: withOrders, Prints: map[string]string{"apogee tail orders -f": "paid  x", "apogee tail orders --since": `"region":"eu"`}},
	"topic": {
		Given:  "apogee serve",
		Before: map[string]string{"apogee topic list": "apogee send orders x"},
	},
	"user":    {Given: withAdmin, Before: map[string]string{"apogee user list --json": "apogee user create shop < password.txt"}},
	"version": {},
}

var (
	examplesOfHelp = regexp.MustCompile(`(?s)\nExamples:\n(.*?)\n\n`)
	commandsOfHelp = regexp.MustCompile(`(?s)\nAvailable Commands:\n(.*?)\n\n`)
)

// help returns the examples and the subcommands that a command's --help lists.
func help(t *testing.T, path ...string) (examples, subcommands []string) {
	output, err := exec.CommandContext(t.Context(), harness.PlainBinary(t), append(slices.Clone(path), "--help")...).Output()
	require.NoError(t, err)
	text := string(output)
	found := examplesOfHelp.FindStringSubmatch(text)
	require.NotNil(t, found, "%q has no example", path)
	if list := commandsOfHelp.FindStringSubmatch(text); list != nil {
		for line := range strings.Lines(list[1]) {
			subcommands = append(subcommands, strings.Fields(line)[0])
		}
	}
	return manual.Runnable(manual.Commands(found[1])), subcommands
}

func TestEveryExampleInTheHelpWorks(t *testing.T) {
	t.Parallel()
	examples, commands := help(t)
	t.Run("apogee", func(t *testing.T) {
		walk := walksOfHelp[""]
		walk.Examples = examples
		walk.Follow(t)
	})
	for _, command := range commands {
		t.Run(command, func(t *testing.T) {
			walk := walksOfHelp[command]
			examples, subcommands := help(t, command)
			for _, sub := range subcommands {
				more, _ := help(t, command, sub)
				examples = append(examples, more...)
			}
			for _, example := range examples {
				if !slices.Contains(walk.Examples, example) {
					walk.Examples = append(walk.Examples, example)
				}
			}
			walk.Follow(t)
		})
	}
}
