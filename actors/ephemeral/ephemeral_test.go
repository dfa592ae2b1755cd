package ephemeral

import (
	"os"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

func TestServersAreApartAndLeaveNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Run("two at once", func(t *testing.T) {
		for name, s := range map[string]*Server{"one": Start(t, "brokerName=one"), "two": Start(t, "brokerName = two")} {
			cluster := client.NewCluster([]string{s.NameServer})
			info, err := cluster.Info(t.Context())
			cluster.Close()
			require.NoError(t, err)
			require.Len(t, info.Brokers, 1)
			require.Equal(t, s.Broker, info.Brokers[name].Addrs[remoting.MasterID])
			require.DirExists(t, s.Store)
		}
	})
	for setting, cause := range map[string]string{
		"storePathRootDir=" + temp: "cannot place it", "brokerNam=x": "the nearest is brokerName", "traceOn": "not key=value",
		"authenticationEnabled=true": "no user to sign in as",
	} {
		_, err := Open(setting)
		require.ErrorContains(t, err, cause)
	}
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	require.Empty(t, left)
	goleak.VerifyNone(t, goleak.IgnoreAnyFunction("github.com/panjf2000/ants/v2.(*poolCommon).purgeStaleWorkers"),
		goleak.IgnoreAnyFunction("github.com/panjf2000/ants/v2.(*poolCommon).ticktock"))
}

func TestRealBrokersSettingsCannotLeadToItsStoreOrCluster(t *testing.T) {
	var borrowed settings.Source
	for name, text := range map[string]string{
		"STORE_PATH_ROOT_DIR": "/real", "storePathCommitLog": "/real/log", "kvConfigPath": "/real/kv", "listenPort": "10911",
		"metricsPromExporterPort": "5557", "namesrvAddr": "127.0.0.9", "peers": "127.0.0.9", "alertWebhook": "http://127.0.0.9", "traceOn": "false",
		"bindAddress": "127.0.0.9", "brokerIP1": "127.0.0.9",
	} {
		borrowed = append(borrowed, settings.Assignment{Name: name, Text: text})
	}
	got, warnings, err := Config("/temp", borrowed, nil)
	require.NoError(t, err)
	require.Empty(t, warnings)
	want, _, err := Config("/temp", nil, settings.Source{{Name: "traceOn", Text: "false"}})
	require.NoError(t, err)
	require.Equal(t, want, got)
	require.False(t, got.TraceOn)

	got.StorePathRootDir = t.TempDir()
	_, err = Run(got, zerolog.Nop())
	require.ErrorIs(t, err, os.ErrExist)
	require.DirExists(t, got.StorePathRootDir)
}

func BenchmarkOpen(b *testing.B) {
	for b.Loop() {
		s, err := Open()
		b.StopTimer()
		require.NoError(b, err)
		require.NoError(b, s.Close())
		b.StartTimer()
	}
}
