package daemon_test

import (
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon"
	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/certs"
	"github.com/apogee-mq/apogee/netio/certs/certstest"
)

func expectHTTP(t *testing.T, rig *daemontest.Rig, path string, status int, text string, changes ...func(*http.Request)) {
	t.Helper()
	got, body := rig.Get(path, changes...)
	require.Equal(t, status, got, body)
	require.Contains(t, body, text)
}

// scrape leaves out the labels that every series has.
func scrape(t *testing.T, rig *daemontest.Rig) string {
	t.Helper()
	status, body := rig.Get("/metrics")
	require.Equal(t, http.StatusOK, status, body)
	require.Contains(t, body, `rocketmq_broker_permission{cluster="DefaultCluster",node_id="broker-a",node_type="broker"}`)
	common := regexp.MustCompile(`(cluster="DefaultCluster"|node_id="broker-a"|node_type="broker"),?`)
	return strings.ReplaceAll(common.ReplaceAllString(body, ""), ",}", "}")
}

func commit(rig *daemontest.Rig, group, topic string, offset int) {
	rig.Do(daemontest.Request(remoting.UpdateConsumerOffset, "consumerGroup", group, "topic", topic, "queueId", 0, "commitOffset", offset))
}

func TestMetricsCarryRocketMQsNamesAndRealFigures(t *testing.T) {
	t.Parallel()
	rig := daemontest.Start(t, 1)
	rig.NewTopic("t", 1)
	rig.NewGroup("g")
	for range 3 {
		rig.Do(daemontest.SendRequest("t", 0, "body"))
	}
	rig.Do(daemontest.SendRequest("t", 0, "later", "TIMER_DELAY_SEC", "1000"))
	rig.ReadQueue("t", 0)
	commit(rig, "g", "t", 1)
	rig.Do(subscribe("one", "*"))
	rig.Crash("topic/t")
	rig.Do(daemontest.SendRequest("t", 0, "after the restart"))
	got := scrape(t, rig)
	for _, line := range []string{
		`rocketmq_messages_in_total{is_system="false",message_type="normal",topic="t"} 4`,
		`rocketmq_messages_out_total{consumer_group="TOOLS_CONSUMER",is_retry="false",is_system="false",topic="t"} 3`,
		`rocketmq_consumer_lag_messages{consumer_group="g",is_retry="false",is_system="false",topic="t"} 3`,
		`rocketmq_consumer_connections{consume_mode="push",consumer_group="g",is_system="false",language="go",protocol_type="remoting",`,
		`rocketmq_timing_messages{storage_medium="disk",storage_type="local"} 1`,
		`apogee_actor_restarts_total{actor="topic"} 1`, `apogee_commit_duration_seconds_count{} 5`, `apogee_ready{} 1`,
	} {
		require.Contains(t, got, "\n"+line)
	}
	require.NotContains(t, got, "apogee_sync_duration_seconds_count{} 0")
}

func TestSeriesStayBoundedAndStillAddUp(t *testing.T) {
	t.Parallel()
	rig := daemontest.Start(t, 1, func(c *settings.Config) { c.MetricsMaxSeries = 2 })
	rig.NewGroup("g")
	for i := range 5 {
		topic := fmt.Sprint("t", i)
		rig.NewTopic(topic, 100)
		for range i + 1 {
			rig.Do(daemontest.SendRequest(topic, 0, "body"))
		}
		commit(rig, "g", topic, 0)
	}
	rig.Await("the offsets", func() bool {
		return strings.Contains(scrape(t, rig), `lag_messages{consumer_group="(other)",is_retry="false",is_system="false",topic="(other)"} 6`)
	})
	got := scrape(t, rig)
	require.Contains(t, got, `rocketmq_messages_in_total{is_system="false",message_type="normal",topic="(other)"} 6`)
	require.Equal(t, 3, strings.Count(got, "\nrocketmq_messages_in_total"))
	require.Equal(t, 3, strings.Count(got, "\nrocketmq_consumer_lag_messages"))
}

func TestReadinessFollowsWhetherSendsAreTaken(t *testing.T) {
	t.Parallel()
	rig := daemontest.Start(t, 1)
	expectHTTP(t, rig, "/readyz", http.StatusOK, "ok")
	rig.Disk.SetFree(0)
	expectHTTP(t, rig, "/readyz", http.StatusServiceUnavailable, "the disk is full")
	expectHTTP(t, rig, "/healthz", http.StatusOK, "ok")
	rig.Disk.SetFree(1 << 30)
	expectHTTP(t, rig, "/readyz", http.StatusOK, "ok")
	rig.Do(remoting.Command{Code: remoting.UpdateBrokerConfig, Body: []byte("brokerPermission=4")})
	expectHTTP(t, rig, "/readyz", http.StatusServiceUnavailable, "brokerPermission is 4")
}

func TestMetricsNeedAUserOrATrustedHostName(t *testing.T) {
	t.Parallel()
	named := func(r *http.Request) { r.Host = "rebound.example:5557" }
	as := func(name, password string) func(*http.Request) {
		return func(r *http.Request) { r.SetBasicAuth(name, password) }
	}
	open := daemontest.Start(t, 1)
	expectHTTP(t, open, "/metrics", http.StatusMisdirectedRequest, "httpAllowedHosts", named)
	expectHTTP(t, open, "/healthz", http.StatusOK, "ok", named)

	guarded := daemontest.Start(t, 1, func(c *settings.Config) {
		c.AuthenticationEnabled, c.AuthorizationEnabled, c.InitialUser = true, true, auth.Credentials{User: "admin", Password: "secret"}
	})
	expectHTTP(t, guarded, "/metrics", http.StatusUnauthorized, "no user")
	expectHTTP(t, guarded, "/metrics", http.StatusUnauthorized, "no user", as("admin", "wrong"))
	expectHTTP(t, guarded, "/metrics", http.StatusOK, `status="16"} 2`, as("admin", "secret"), named)
	guarded.Disk.SetFree(0)
	expectHTTP(t, guarded, "/readyz", http.StatusServiceUnavailable, "not ready\n")
	expectHTTP(t, guarded, "/readyz", http.StatusServiceUnavailable, "the disk is full", as("admin", "secret"))
}

func TestEnforcedTLSLeavesOnlyTheProbesInPlainText(t *testing.T) {
	t.Parallel()
	files := certstest.NewAuthority(t).Issue("server")
	rig := daemontest.Start(t, 1, func(c *settings.Config) {
		c.TLSMode, c.TLSServerCert, c.TLSServerKey = settings.TLSEnforcing, files.Cert, files.Key
	})
	expectHTTP(t, rig, "/metrics", http.StatusForbidden, "use https://")
	expectHTTP(t, rig, "/readyz", http.StatusOK, "ok")
	trusting, err := certs.Client(certs.Files{Trust: files.Trust}, true, zerolog.Nop())
	require.NoError(t, err)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: trusting(), DisableKeepAlives: true}}
	response, err := client.Get("https://" + rig.Daemon.HTTPAddr().String() + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
	require.GreaterOrEqual(t, response.TLS.Version, uint16(tls.VersionTLS12))
}

func TestDaemonsThatNameNoHTTPPortShareAMachine(t *testing.T) {
	t.Parallel()
	host := netip.AddrFrom4([4]byte{127, byte(1 + rand.IntN(254)), byte(rand.IntN(256)), 1})
	start := func(role daemon.Role, port int, httpPort settings.SidePort) (uint16, error) {
		cfg := settings.DefaultIn(t.TempDir())
		cfg.BindAddress, cfg.BrokerIP1, cfg.ListenPort, cfg.NamesrvListenPort, cfg.HTTPListenPort = host, host, port, port, httpPort
		cfg.MappedFileSizeCommitLog, cfg.DiskReserve = 64<<10, 1<<20
		d, err := daemon.Start(cfg, role, zerolog.Nop())
		if err != nil {
			return 0, err
		}
		t.Cleanup(func() { require.NoError(t, d.Close()) })
		return d.HTTPAddr().Port(), nil
	}
	var ports []uint16
	for i, role := range []daemon.Role{daemon.NameServerOnly, daemon.BrokerOnly, daemon.NameServerOnly, daemon.BrokerOnly} {
		port, err := start(role, 10911+10*i, settings.AutoPort)
		require.NoError(t, err)
		require.NotContains(t, append(ports, 0), port)
		ports = append(ports, port)
	}
	require.Equal(t, []uint16{5558, 5557}, ports[:2])
	_, err := start(daemon.BrokerOnly, 0, 5557)
	require.ErrorContains(t, err, "opening httpListenPort")
	port, err := start(daemon.BrokerOnly, 0, settings.NoPort)
	require.NoError(t, err)
	require.Zero(t, port)
}
