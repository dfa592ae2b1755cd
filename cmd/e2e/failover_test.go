//go:build linux

package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

// subnet is loopback addresses of a test's own, on which its nodes keep the default ports.
type subnet struct {
	t      *testing.T
	prefix string
}

func newSubnet(t *testing.T) subnet {
	t.Parallel()
	return subnet{t, fmt.Sprintf("127.%d.%d.", 1+rand.IntN(254), rand.IntN(256))}
}

func (s subnet) hosts(numbers ...int) string {
	var hosts []string
	for _, n := range numbers {
		hosts = append(hosts, fmt.Sprint(s.prefix, n))
	}
	return strings.Join(hosts, ",")
}

// start runs a node whose peers are 1, 2 and 3, unless more settings, each a key and a value, say otherwise.
func (s subnet) start(command string, host int, more ...string) *harness.Daemon {
	settings := harness.Settings{"peers": s.hosts(1, 2, 3), "bindAddress": s.hosts(host), "listenPort": "10911", "namesrvListenPort": "9876"}
	for pair := range slices.Chunk(more, 2) {
		settings[pair[0]] = pair[1]
	}
	return harness.StartCommand(s.t, command, settings)
}

func (s subnet) startThree() []*harness.Daemon {
	return []*harness.Daemon{s.start("serve", 1), s.start("serve", 2), s.start("serve", 3)}
}

// awaitInSync waits until `apogee cluster status` shows a leader, and a writable group with that many in sync.
func awaitInSync(t *testing.T, through *harness.Daemon, name string, count int) (status remoting.ClusterStatus, group remoting.GroupStatus) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("%d replicas of %s in sync", count, name), func() bool {
		status = remoting.ClusterStatus{}
		_ = json.Unmarshal([]byte(harness.Run(t, "cluster", "status", "--json", "-n", through.Namesrv).Stdout), &status)
		return status.Leader != "" && slices.ContainsFunc(status.Groups, func(g remoting.GroupStatus) bool {
			group = g
			return g.Name == name && g.Writable && len(g.InSync) == count
		})
	})
	return status, group
}

// masterFirst orders a group's nodes once they are all in sync, and can make topics.
func masterFirst(t *testing.T, nodes ...*harness.Daemon) []*harness.Daemon {
	t.Helper()
	_, group := awaitInSync(t, nodes[0], "broker-a", len(nodes))
	at := slices.IndexFunc(nodes, func(d *harness.Daemon) bool { return d.Broker == group.Master })
	require.GreaterOrEqual(t, at, 0)
	for _, d := range nodes {
		harness.Await(t, "the master in the template's route", func() bool {
			route := harness.Dial(t, d.Namesrv).Route(remoting.TemplateTopic)
			return route != nil && route.Master("broker-a") == group.Master
		})
	}
	return slices.Concat(nodes[at:], nodes[:at])
}

// awaitTransfer repeats a transfer, which is refused while the controller has no leader or has not just heard from the target.
func awaitTransfer(t *testing.T, args ...string) (printed string, tries int) {
	t.Helper()
	harness.Await(t, "a transfer", func() bool {
		result := harness.Run(t, append([]string{"cluster", "transfer"}, args...)...)
		if printed, tries = result.Stdout, tries+1; result.Status != 0 {
			t.Log(result.Stderr)
		}
		return result.Status == 0
	})
	return printed, tries
}

// awaitRefusal repeats a command that must fail until it names the cause, and not a passing want of a leader.
func awaitRefusal(t *testing.T, cause string, args ...string) {
	t.Helper()
	harness.Await(t, "a refusal with "+cause, func() bool {
		result := harness.Run(t, args...)
		require.NotZero(t, result.Status, result.Stdout)
		return strings.Contains(result.Stderr, cause)
	})
}

func TestRunningClientsCarryOnThroughATransfer(t *testing.T) {
	nodes := masterFirst(t, newSubnet(t).startThree()...)
	topic := harness.Dial(t, nodes[1].Broker).NewTopic(1)
	producer, consumer := nodes[0].Producer(), nodes[0].Consumer(harness.Subscription{Topic: topic})
	producer.Send(harness.Message(topic, "before"))
	consumer.Expect("before")

	host, _, _ := strings.Cut(nodes[2].Broker, ":")
	printed, tries := awaitTransfer(t, host, "-n", nodes[0].Namesrv)
	if tries == 1 || !strings.Contains(printed, nodes[2].Broker+" is the master of broker-a already") { // a try that timed out may have worked
		require.Contains(t, printed, nodes[2].Broker+" is now the master")
	}
	producer.Send(harness.Message(topic, "after"))
	consumer.Expect("before", "after")
	require.Regexp(t, nodes[2].Broker+` +master +yes +0 B`, harness.Run(t, "cluster", "status", "-b", nodes[2].Broker).Stdout)

	awaitInSync(t, nodes[2], "broker-a", 3) // a master that stops waits only a second for a follower
	nodes[2].Stop()
	require.Contains(t, nodes[2].Logs(), "transferred mastership before stopping")
	awaitInSync(t, nodes[0], "broker-a", 2)
	producer.Send(harness.Message(topic, "last"))
	consumer.Expect("before", "after", "last")
	awaitRefusal(t, "not a running follower", "cluster", "transfer", host, "-n", nodes[0].Namesrv)
}

func TestDeadMasterIsReplacedAtAnotherAddress(t *testing.T) {
	s := newSubnet(t)
	nodes := s.startThree()
	masterFirst(t, nodes...)
	awaitTransfer(t, s.hosts(1), "-b", nodes[0].Broker)
	conn := harness.Dial(t, nodes[0].Broker)
	topic := conn.NewTopic(1)
	conn.Send(topic, "kept")
	awaitRefusal(t, "is running", "cluster", "remove", s.hosts(1), "-n", nodes[1].Namesrv)

	nodes[0].Kill()
	awaitInSync(t, nodes[1], "broker-a", 2)
	fresh := s.start("serve", 4, "peers", s.hosts(2, 3, 4))
	awaitInSync(t, nodes[1], "broker-a", 3)
	harness.Await(t, "the removal", func() bool {
		return harness.Run(t, "cluster", "remove", s.hosts(1), "-n", nodes[1].Namesrv).Status == 0
	})
	harness.Await(t, "the new peer's vote", func() bool {
		status, group := awaitInSync(t, fresh, "broker-a", 3)
		return len(group.Replicas) == 3 && slices.Equal(status.Peers, []string{nodes[1].Namesrv, nodes[2].Namesrv, fresh.Namesrv})
	})
	harness.Await(t, "the others to register with the new name server", func() bool {
		route := harness.Dial(t, fresh.Namesrv).Route(topic)
		return route != nil && len(route.Brokers[0].Addrs) == 3
	})

	nodes[1].Kill()
	awaitInSync(t, fresh, "broker-a", 2)
	fresh.Producer().Send(harness.Message(topic, "new"))
	fresh.Consumer(harness.Subscription{Topic: topic}).Expect("kept", "new")
}

func TestNodeWithoutAMajorityServesReadsAndSaysWhyItTakesNoWrites(t *testing.T) {
	nodes := masterFirst(t, newSubnet(t).startThree()...)
	conn := harness.Dial(t, nodes[0].Broker)
	topic := conn.NewTopic(1)
	conn.Send(topic, "kept")
	nodes[0].Stop() // so that the survivor knows the message to be committed
	awaitInSync(t, nodes[1], "broker-a", 2)
	nodes[2].Kill()
	survivor := nodes[1]
	conn = harness.Dial(t, survivor.Broker)
	harness.Await(t, "the cause", func() bool { return strings.Contains(survivor.Logs(), "the controller has no majority") })
	harness.Await(t, "a refusal that names it", func() bool { // that line may be from an earlier pause
		err := conn.Ask(harness.SendRequest(topic, "refused")).Err()
		require.Error(t, err)
		return strings.Contains(err.Error(), "no majority")
	})
	require.Equal(t, []string{"kept"}, harness.Bodies(conn.ReadQueue(topic, 0)))

	asker, err := client.Dial(t.Context(), survivor.Namesrv)
	require.NoError(t, err)
	defer asker.Close()
	route, err := asker.Call(t.Context(), harness.Request(remoting.GetRoute, harness.Fields{"topic": topic}))
	require.NoError(t, err)
	require.Regexp(t, `0"?:"`+survivor.Broker, string(route.Body))
	select {
	case <-asker.Done():
	case <-time.After(harness.Patience):
		t.Fatal("a name server that is cut off must send its clients to another")
	}
}

func TestEveryNodeAsksForSignaturesAndTLS(t *testing.T) {
	s := newSubnet(t)
	var nodes []*harness.Daemon
	for host := 1; host <= 3; host++ {
		nodes = append(nodes, s.start("serve", host, "authenticationEnabled", "true", "initAuthenticationUser", "admin:a-long-password", "tlsMode", "enforcing"))
	}
	send := func(d *harness.Daemon, dialer client.Dialer) error {
		conn, err := dialer.Dial(t.Context(), d.Broker)
		require.NoError(t, err)
		defer conn.Close()
		response, err := conn.Call(t.Context(), harness.SendRequest("signed", "body"))
		if err != nil {
			return err
		}
		return response.Err()
	}
	admin, selfSigned := auth.Credentials{User: "admin", Password: "a-long-password"}, &tls.Config{InsecureSkipVerify: true}
	for _, d := range nodes { // two of them pass the request on
		harness.Await(t, "a signed send", func() bool { return send(d, client.Dialer{Credentials: admin, TLS: selfSigned}) == nil })
		require.EqualValues(t, remoting.NoPermission, remoting.StatusOf(send(d, client.Dialer{TLS: selfSigned})))
		require.Error(t, send(d, client.Dialer{Credentials: admin}))
	}
}

func TestClusterGrowsByAGroup(t *testing.T) {
	s := newSubnet(t)
	first := masterFirst(t, s.startThree()...)
	second := []*harness.Daemon{s.start("serve", 4, "brokerName", "broker-b"), s.start("broker", 5, "brokerName", "broker-b")}
	status, before := awaitInSync(t, first[0], "broker-b", 2)
	require.Len(t, status.Peers, 3)
	topic := harness.Dial(t, first[0].Broker).NewTopic(1)
	harness.Dial(t, second[1].Broker).Do(harness.TopicRequest(topic, 1))
	for _, d := range []*harness.Daemon{first[1], second[0]} {
		awaitRoute(t, d.Namesrv, topic, 2)
	}
	require.Contains(t, harness.Run(t, "cluster", "transfer", "-n", first[0].Namesrv).Stderr, "choose one with --brokerName")
	harness.Await(t, "a transfer", func() bool {
		_, before = awaitInSync(t, first[0], "broker-b", 2) // a try that timed out may have worked
		return harness.Run(t, "cluster", "transfer", "--brokerName=broker-b", "-n", first[0].Namesrv).Status == 0
	})
	harness.Await(t, "the other master", func() bool {
		_, after := awaitInSync(t, second[0], "broker-b", 2)
		return after.Master != before.Master
	})
}

func TestPairWithAWitnessWritesAloneOnlyIfItOptsIn(t *testing.T) {
	for least, cause := range map[string]string{"1": "", "0": "minInSyncReplicas"} {
		t.Run(least, func(t *testing.T) {
			s := newSubnet(t)
			s.start("namesrv", 3)
			nodes := masterFirst(t, s.start("serve", 1, "minInSyncReplicas", least), s.start("serve", 2, "minInSyncReplicas", least))
			topic := harness.Dial(t, nodes[0].Broker).NewTopic(1)
			nodes[0].Kill()
			conn := harness.Dial(t, nodes[1].Broker)
			harness.Await(t, "the survivor's answer", func() bool {
				response := conn.Ask(harness.SendRequest(topic, "alone"))
				require.False(t, cause != "" && response.Code == remoting.Success)
				return cause == "" && response.Code == remoting.Success || cause != "" && strings.Contains(string(response.Remark), cause)
			})
		})
	}
}

func TestSingleBrokerBecomesAClusterAndItsDamageIsRepaired(t *testing.T) {
	s := newSubnet(t)
	old := s.start("serve", 3, "peers", "")
	conn := harness.Dial(t, old.Broker)
	topic := conn.NewTopic(1)
	conn.Send(topic, "from before the cluster")
	require.Contains(t, harness.Run(t, "cluster", "status", "-n", old.Namesrv).Stderr, "runs without automatic failover")
	old.Stop()
	require.NoDirExists(t, old.Options.Store+"/controller")
	old.Options.Settings["peers"] = s.hosts(1, 2, 3)
	old.Restart()
	require.Same(t, old, masterFirst(t, s.start("serve", 1), s.start("serve", 2), old)[0])

	spoilStored(t, old, "from before")
	conn = harness.Dial(t, old.Broker)
	harness.Await(t, "the repair", func() bool { return conn.Ask(harness.PullRequest(topic, 0)).Code == remoting.Success })
	require.Equal(t, []string{"from before the cluster"}, harness.Bodies(conn.ReadQueue(topic, 0)))
}

func spoilStored(t *testing.T, d *harness.Daemon, text string) {
	path := d.Options.Store + "/commitlog/00000000000000000000"
	log, err := os.ReadFile(path)
	require.NoError(t, err)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = f.WriteAt([]byte(strings.ToUpper(text)), int64(strings.Index(string(log), text)))
	require.NoError(t, err)
	require.NoError(t, f.Close())
}

func TestRepairedFollowerCopiesItsMasterAfresh(t *testing.T) {
	nodes := masterFirst(t, newSubnet(t).startThree()...)
	conn, follower := harness.Dial(t, nodes[0].Broker), nodes[2]
	topic := conn.NewTopic(1)
	conn.Send(topic, "damaged on one")
	masterFirst(t, nodes...)
	follower.Stop()
	spoilStored(t, follower, "damaged on one")
	require.Zero(t, harness.Run(t, "store", "repair", follower.Options.Store).Status)
	require.DirExists(t, follower.Options.Store+"/damaged")
	conn.Send(topic, "meanwhile")
	follower.Restart()
	masterFirst(t, nodes...)
	awaitTransfer(t, follower.Broker, "-b", nodes[0].Broker)
	require.Equal(t, []string{"damaged on one", "meanwhile"}, harness.Bodies(harness.Dial(t, follower.Broker).ReadQueue(topic, 0)))
}
