package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const crashesOfEachActor = 20

func listActors(broker *harness.Conn) (actors []remoting.ActorStatus) {
	broker.Do(harness.Request(remoting.ListActors)).Decode(&actors)
	return actors
}

func statusOf(broker *harness.Conn, name string) (status remoting.ActorStatus) {
	for _, actor := range listActors(broker) {
		if actor.Name == name {
			return actor
		}
	}
	return status
}

// crash makes an actor panic, and waits until it runs again.
func crash(t *testing.T, broker *harness.Conn, name string) {
	t.Helper()
	before := statusOf(broker, name).Restarts
	broker.Do(harness.Request(remoting.CrashActor, fields{"name": name}))
	awaitRestart(t, broker, name, before)
}

func awaitRestart(t *testing.T, broker *harness.Conn, name string, before int) {
	t.Helper()
	harness.Await(t, name+" to restart", func() bool {
		status := statusOf(broker, name)
		return status.Restarts > before && status.State == "running"
	})
}

// supervised is a daemon with the same actors each time: those of two topics, and all the fixed ones.
func supervised(t *testing.T) (*harness.Daemon, *harness.Conn) {
	d := harness.StartWith(t, harness.Settings{"enableFaultInjection": "true"})
	broker := harness.Dial(t, d.Broker)
	for _, topic := range []string{"busy", "quiet"} {
		broker.Do(harness.TopicRequest(topic, harness.LoadQueues))
		harness.DialWire(t, d.Broker).Hold(topic, 0) // a topic's actor starts on first use
		harness.Await(t, "the topic's actor", func() bool { return statusOf(broker, "topic/"+topic).State == "running" })
	}
	return d, broker
}

func TestServiceOutlivesRepeatedCrashesOfEveryActor(t *testing.T) {
	t.Parallel()
	_, broker := supervised(t)
	var names []string
	for _, actor := range listActors(broker) {
		if !actor.Supervisor {
			names = append(names, actor.Name)
		}
	}
	require.Subset(t, names, []string{"commitlog", "flush", "dispatch", "expiry", "registry", "topic/busy", "topic/quiet"})
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			crashRepeatedly(t, name)
		})
	}
}

// crashRepeatedly dials each connection once, so it also shows that they stay open.
func crashRepeatedly(t *testing.T, name string) {
	d, broker := supervised(t)
	namesrv, wire, group := harness.Dial(t, d.Namesrv), harness.DialWire(t, d.Broker), broker.NewGroup()
	broker.Do(harness.Member{ClientID: "member", Group: group, Topic: "quiet"}.Heartbeat())
	load := harness.NewLoad(t, "busy")
	load.Start(harness.Dial(t, d.Broker))

	for round := range int64(crashesOfEachActor) {
		broker.Commit(group, "quiet", round)
		held := wire.Hold("quiet", round)

		crash(t, broker, name)

		load.AwaitMore(20)
		harness.Await(t, "the route", func() bool { return namesrv.Route("busy") != nil })
		require.Equal(t, []string{"member"}, broker.Members(group))
		body := fmt.Sprint("round ", round)
		broker.Send("quiet", body)
		require.Equal(t, []string{body}, harness.Bodies(wire.Answer(held).Expect(remoting.Success).Records()), "the held pull")
		require.Equal(t, round, broker.Committed(group, "quiet"))
	}

	require.NoError(t, load.Stop())
	load.Verify(broker)
	d.Restart()
	load.Verify(harness.Dial(t, d.Broker))
}

func TestGoClientsKeepWorkingWhileActorsCrash(t *testing.T) {
	t.Parallel()
	d, broker := supervised(t)
	p, c := d.Producer(), d.Consumer(harness.Subscription{Topic: "busy"})

	var sent []string
	for _, actor := range listActors(broker) {
		if !actor.Supervisor {
			crash(t, broker, actor.Name)
			body := "after " + actor.Name
			harness.Await(t, "a send "+body, func() bool {
				_, err := p.SendSync(t.Context(), harness.Message("busy", body))
				return err == nil
			})
			sent = append(sent, body)
		}
	}
	c.Expect(sent...)
}

func TestActorsCommandShowsACrash(t *testing.T) {
	t.Parallel()
	d, _ := supervised(t)
	shows := func(row string) bool {
		return regexp.MustCompile(`(?m)^\W*topic/busy +` + row).MatchString(harness.Run(t, "actors", "-b", d.Broker).Stdout)
	}
	require.True(t, shows(`running +0 +0 +-$`))

	result := harness.Run(t, "actors", "crash", "topic/busy", "-b", d.Broker)

	require.Zero(t, result.Status, result.Stderr)
	harness.Await(t, "the restart and its cause", func() bool { return shows(`running +0 +1 +\d{4}-\S+ \S+ \S`) })
	result = harness.Run(t, "actors", "crash", "nobody", "-b", d.Broker)
	require.NotZero(t, result.Status)
	require.Contains(t, result.Stderr, "nobody")
}

func TestCrashIsRefusedWithoutTheSetting(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)

	for _, target := range [][]string{{"commitlog", "-b", d.Broker}, {"registry", "-b", d.Namesrv}} {
		result := harness.Run(t, append([]string{"actors", "crash"}, target...)...)
		require.NotZero(t, result.Status)
		require.Contains(t, result.Stderr, "enableFaultInjection")
	}

	broker := harness.Dial(t, d.Broker)
	broker.Send(broker.NewTopic(1), "through every actor")
	for _, actor := range listActors(broker) {
		require.Zero(t, actor.Restarts, actor.Name)
	}
}
