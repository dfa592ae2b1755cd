package load

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const testCount = 240

// leeway outlasts a pause of three seconds. It is no longer, since a run waits that long for what a fault withholds.
const leeway = 4 * time.Second

func (m *mock) play(ctx context.Context, t *testing.T, name string, changes ...func(*Config)) Result {
	t.Helper()
	config := Defaults()
	config.NameServers, config.Count, config.Size, config.Queues, config.Connections = []string{m.addr}, testCount, 100, 3, 2
	config.Delay, config.Invisible, config.Timeout = time.Second, 500*time.Millisecond, leeway
	for _, change := range changes {
		change(&config)
	}
	scenario, found := Find(name)
	require.True(t, found)
	result := Run(ctx, scenario, config)
	m.mu.Lock()
	defer m.mu.Unlock()
	require.Empty(t, m.owned, "the run left these behind")
	return result
}

func patiently(c *Config) { c.Timeout = 10 * time.Second }

// together runs subtests at once whatever the core count, since they mostly wait.
func together[T any](t *testing.T, cases []T, name func(T) string, test func(*testing.T, T)) {
	done := make(chan bool)
	for _, c := range cases {
		go func() { done <- t.Run(name(c), func(t *testing.T) { test(t, c) }) }()
	}
	for range cases {
		<-done
	}
}

func TestEveryScenarioPassesOnASoundBroker(t *testing.T) {
	t.Parallel()
	overRemoting := slices.DeleteFunc(Scenarios(), func(s Scenario) bool { return s.OverGRPC })
	together(t, overRemoting, func(s Scenario) string { return s.Name }, func(t *testing.T, s Scenario) {
		result := startMock(t, noFault).play(t.Context(), t, s.Name, patiently, func(c *Config) {
			if s.Name == "timers" {
				c.Delay = leeway // all must be scheduled by then
			}
		})
		require.Equal(t, Passed, result.Status, "%s %v", result.Error, result.Audit)
		require.Positive(t, result.Phases[0].Rate)
		require.Positive(t, result.Phases[0].Latency.Max)
		require.GreaterOrEqual(t, result.Audit.Expected, int64(testCount/5))
	})
}

func TestEachFaultIsFoundAndNamed(t *testing.T) {
	t.Parallel()
	type faulty struct {
		scenario string
		fault    fault
		want     Audit
	}
	together(t, []faulty{
		{"send", losesOne, Audit{Lost: 1}},
		{"send", duplicatesOne, Audit{Duplicated: 1}},
		{"send", swapsTwo, Audit{Reordered: 2}},
		{"send", flipsABit, Audit{Damaged: 1, Lost: 1}},
		{"send", changesAKey, Audit{Damaged: 1, Lost: 1}},
		{"consume", losesOne, Audit{Lost: 1}},
		{"latency", duplicatesOne, Audit{Duplicated: 1}},
		{"filter-tag", ignoresFilters, Audit{Forbidden: 1}},
		{"transactions", commitsRollbacks, Audit{Forbidden: 1}},
		{"transactions", duplicatesOne, Audit{Duplicated: 1}},
		{"timer-latency", firesEarly, Audit{Early: 1}},
		{"pop", duplicatesOne, Audit{Duplicated: 1}},
		{"pop-latency", neverRedelivers, Audit{Lost: 3}},
	}, func(c faulty) string { return fmt.Sprint(c.scenario, " ", c.want) }, func(t *testing.T, c faulty) {
		result := startMock(t, c.fault).play(t.Context(), t, c.scenario, func(config *Config) {
			if c.fault == firesEarly {
				config.Delay = leeway // it counts as early only if it is read by then
			}
		})
		require.Equal(t, Failed, result.Status)
		require.NotNil(t, result.Audit, result.Error)
		c.want.Expected = result.Audit.Expected
		require.Equal(t, c.want, *result.Audit)
	})
}

func TestAckedMessageThatComesBackFails(t *testing.T) {
	t.Parallel()
	result := startMock(t, forgetsAcks).play(t.Context(), t, "pop-latency", patiently, func(c *Config) { c.Invisible, c.Rate = time.Second, testCount })
	require.Equal(t, Failed, result.Status)
	require.Positive(t, result.Audit.Revived)
	require.Zero(t, result.Audit.Lost)
}

func TestHeldPullThatNeverWakesFails(t *testing.T) {
	t.Parallel()
	result := startMock(t, neverWakes).play(t.Context(), t, "latency", func(c *Config) { c.Rate = testCount })
	require.Equal(t, Failed, result.Status)
	require.Positive(t, result.Audit.Stalled)
	require.Zero(t, result.Audit.Lost)
}

func TestBatchesBinaryHeadersAndManyQueues(t *testing.T) {
	m := startMock(t, noFault)
	result := m.play(t.Context(), t, "consume", patiently, func(c *Config) {
		c.Batch, c.Binary, c.Topics, c.Queues, c.Size, c.Count = 3, true, 11, 12, minBodySize, 1200
	})
	require.Equal(t, Passed, result.Status, result.Error)
	require.EqualValues(t, 1200, result.Audit.Expected)
	require.Len(t, m.queues, 11*12)
}

func TestEachGroupMustGetEveryMessage(t *testing.T) {
	t.Parallel()
	for fault, lost := range map[fault]int64{noFault: 0, losesOne: 1} {
		result := startMock(t, fault).play(t.Context(), t, "consume", func(c *Config) { c.Groups = 3 })
		require.Equal(t, &Audit{Expected: 3 * testCount, Lost: lost}, result.Audit, result.Error)
	}
}

func TestVariedInputDiffersInSizeAndFavoursAFewQueues(t *testing.T) {
	m := startMock(t, noFault)
	result := m.play(t.Context(), t, "consume", patiently, func(c *Config) { c.Varied, c.Topics, c.Size, c.InFlight, c.Count = true, 20, 500, 5, 1200 })
	require.Equal(t, Passed, result.Status, result.Error)
	sizes, longest := map[int]bool{}, 0
	for _, queue := range m.queues {
		longest = max(longest, len(queue))
		for _, message := range queue {
			sizes[len(message.Body())] = true
			require.Contains(t, string(message.Properties().Get(record.PropertyKeys)), "订单")
		}
	}
	require.Greater(t, len(sizes), 50)
	require.Greater(t, longest, 5*1200/(20*3))
}

func TestLookupThatFindsAnotherMessageFails(t *testing.T) {
	result := startMock(t, findsAnother).play(t.Context(), t, "lookup", patiently)
	require.Equal(t, Failed, result.Status)
	require.Contains(t, result.Error, "did not find its message")
}

func TestRefusalsAreCountedButNotAsSent(t *testing.T) {
	m := startMock(t, shedsLoad)
	result := m.play(t.Context(), t, "send", patiently)
	require.Equal(t, Passed, result.Status, result.Error)
	require.EqualValues(t, m.accepted, result.Phases[0].Messages)
	require.Equal(t, map[int32]int64{remoting.ServiceNotAvailable: int64(m.sends - testCount)}, result.Refused)
}

func TestRunsThatCannotFinishSayWhy(t *testing.T) {
	t.Parallel()
	type stuck struct {
		scenario string
		fault    fault
		status   Status
		cause    string
	}
	together(t, []stuck{
		{"send", ignoresOne, Failed, "got no answer"},
		{"latency", ignoresOne, Failed, "got no answer"},
		{"send", refusesAll, Failed, "nothing but refusals"},
		{"latency", refusesAll, Failed, "nothing was checked"},
		{"transactions", lacksTransactions, NotServed, "ending a transaction got status 3"},
	}, func(c stuck) string { return c.scenario + " " + c.cause }, func(t *testing.T, c stuck) {
		result := startMock(t, c.fault).play(t.Context(), t, c.scenario)
		require.Equal(t, c.status, result.Status)
		require.Contains(t, result.Error, c.cause)
	})
}

func TestOnePauseCountsAgainstEveryMessageThatItHeldUp(t *testing.T) {
	result := startMock(t, pausesOnce).play(t.Context(), t, "latency", patiently, func(c *Config) { c.InFlight = 1 })
	require.Equal(t, Passed, result.Status, result.Error)
	require.Greater(t, result.Phases[0].Latency.P50, float64(mockPause.Milliseconds())/2)
}

func TestChaosCountsRestartsAndLosses(t *testing.T) {
	t.Parallel()
	m := startMock(t, losesOnCrash)
	result := m.play(t.Context(), t, "latency", func(c *Config) { c.Chaos, c.Rate = true, testCount/3 })
	require.Equal(t, Failed, result.Status)
	require.Equal(t, map[string]int{"topic": m.crashes}, result.Chaos.Crashes)
	require.Equal(t, m.crashes, result.Chaos.Restarts)
	require.NotNil(t, result.Chaos.Recovery)
	require.EqualValues(t, 1, result.Audit.Lost)
}

func TestInterruptedRunCleansUp(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	result := startMock(t, noFault).play(ctx, t, "latency", func(c *Config) {
		c.Rate, c.Progress = 10, func(string, int64) { interrupt() }
	})
	require.Equal(t, Failed, result.Status)
	require.Equal(t, context.Canceled.Error(), result.Error)
}

func TestSendLooksLikeJavasAndCostsNoAllocation(t *testing.T) {
	r := &run{Config: Defaults(), epoch: time.UnixMilli(1_700_000_000_000), id: 0xAB, group: "g", bodies: newBodies(1024)}
	template := newSendTemplate(r, &broker{name: "broker-a"}, shape{bodySize: 1024})
	frame := newStock([]*sendTemplate{template}, 1).frames
	require.Zero(t, testing.AllocsPerRun(10, func() {
		times := r.sendTimes(time.Second)
		template.patch(frame, firstOpaque+2, 12, 0x2A, &times)
	}))
	require.Equal(t, `{"code":310,"extFields":{"a":"g","b":"g_0","c":"TBW102","d":"4","e":"12","f":"0","g":"1700000001000","h":"0",`+
		`"i":"UNIQ_KEY\u000100000000000000AB000000000000002A\u0002WAIT\u0001true\u0002TAGS\u0001Tag3\u0002","j":"0","k":"false","m":"false","n":"broker-a"},`+
		`"flag":0,"language":"JAVA","opaque":1000000002,"serializeTypeCurrentRPC":"JSON","version":515}`, string(frame[remoting.PrefixSize:len(frame)-r.Size]))

	stored := (&record.Message{Body: frame[len(frame)-r.Size:], Properties: record.Properties("UNIQ_KEY\x0100000000000000AB000000000000002A")}).Append(nil)
	body := record.Record(stored).Body()
	for i := -1; i < len(body); i++ {
		if i >= 0 {
			body[i] ^= 0x10
		}
		_, _, intact := r.bodies.open(stored)
		require.Equal(t, i < 0, intact, "with byte %d changed", i)
		if i >= 0 {
			body[i] ^= 0x10
		}
	}
}
