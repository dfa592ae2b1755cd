package settings

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func ips(texts ...string) (addresses []netip.Addr) {
	for _, text := range texts {
		addresses = append(addresses, netip.MustParseAddr(text))
	}
	return addresses
}

func testNetwork() Network {
	return Network{
		Resolve: func(host string) ([]netip.Addr, error) {
			if found := map[string][]netip.Addr{"localhost": ips("::1", "::ffff:127.0.0.1"), "mq.test": ips("192.0.2.9")}[host]; found != nil {
				return found, nil
			}
			return nil, errors.New("no such host")
		},
		Local: func() ([]netip.Addr, error) {
			return ips("127.0.0.1", "fe80::1", "2001:db8::1", "192.0.2.1", "192.0.2.2"), nil
		},
	}
}

// load takes one source for each string of key=value pairs separated by |.
func load(command Command, layers ...string) (Config, []string, error) {
	sources := make([]Source, len(layers))
	for i, layer := range layers {
		for pair := range strings.SplitSeq(layer, "|") {
			name, text, _ := strings.Cut(pair, "=")
			sources[i] = append(sources[i], Assignment{name, text, "my.conf"})
		}
	}
	return Load(command, testNetwork(), sources...)
}

func TestDefaultsAreSafe(t *testing.T) {
	t.Setenv("HOME", "/home/mq")
	c, warnings, err := load(Serve)
	require.NoError(t, err)
	require.Empty(t, warnings)
	require.Equal(t, Default(), c)
	require.Equal(t, ips("127.0.0.1", "127.0.0.1"), []netip.Addr{c.BindAddress, c.BrokerIP1})
	require.Equal(t, []int{9876, 10911}, []int{c.NamesrvListenPort, c.ListenPort})
	require.Equal(t, "/home/mq/.apogee/store", c.StorePathRootDir)
	require.True(t, c.SyncFlush)
	require.False(t, c.AllowAnonymous || c.CleanFileForciblyEnable || c.EnableFaultInjection)
}

func TestStoreRootAloneIsolatesADaemon(t *testing.T) {
	t.Setenv("HOME", "")
	_, _, err := load(Serve)
	require.ErrorContains(t, err, "storePathRootDir")
	c, _, err := load(Serve, "storePathRootDir=/data/")
	require.NoError(t, err)
	require.Equal(t, "/data/namesrv/kvConfig.json", c.KVConfigPath)
	require.Equal(t, DefaultIn("/data"), c)
}

func TestEveryFieldHasExactlyOneKey(t *testing.T) {
	setBy := map[string]int{"BrokerHostName": 1, "Peer": 1} // these follow from brokerIP1 and peers
	fields := slices.DeleteFunc(reflect.VisibleFields(reflect.TypeFor[Config]()), func(f reflect.StructField) bool { return f.Anonymous })
	for _, key := range Printed(Serve) {
		var c Config
		for _, text := range []string{key.Default, "127.0.0.1", "true", "1", "user:password", "SLAVE", "http://127.0.0.1", AlertLag} {
			if key.Set(&c, text) == nil && !reflect.DeepEqual(c, Config{}) {
				break
			}
		}
		for _, field := range fields {
			if !reflect.ValueOf(c).FieldByIndex(field.Index).IsZero() {
				setBy[field.Name]++
			}
		}
	}
	for _, field := range fields {
		require.Equal(t, 1, setBy[field.Name], field.Name)
	}
}

func TestEveryNameAndVariableFindsItsOwnKey(t *testing.T) {
	catalog := NewCatalog(Serve)
	seen := map[string]bool{}
	for key := range Keys() {
		require.False(t, seen[fold(key.Name)], key.Name)
		seen[fold(key.Name)] = true
		found, _ := catalog.Lookup(strings.TrimPrefix(key.EnvName(), EnvPrefix))
		require.Equal(t, key.Name, found.Name)
	}
	require.Equal(t, "APOGEE_BROKER_IP1", Key{Name: "brokerIP1"}.EnvName())
}

func TestBareNumbersHaveRocketMQsUnits(t *testing.T) {
	c, _, err := load(Serve, "fileReservedTime=2|flushIntervalCommitLog=2|timerMaxDelaySec=2|transactionTimeOut=2|"+
		"transactionCheckInterval=2|channelExpiredTimeout=200|serverChannelMaxIdleTimeSeconds=2")
	require.NoError(t, err)
	const ms, s = time.Millisecond, time.Second
	require.Equal(t, []time.Duration{2 * time.Hour, 2 * ms, 2 * s, 2 * ms, 2 * ms, 200 * ms, 2 * s},
		[]time.Duration{c.FileReservedTime, c.FlushInterval, c.TimerMaxDelay, c.TransactionTimeout, c.TransactionCheckInterval, c.ClientExpiry, c.IdleTimeout})
}

func TestValuesAsPeopleWriteThem(t *testing.T) {
	const refused = "refused"
	for name, cases := range map[string]map[string]string{
		"traceOn":       {"FALSE": "false", "yes": refused, "": refused},
		"flushDiskType": {"async_flush": "ASYNC_FLUSH", "ASYNC": refused},
		"listenPort":    {"010": "10", "65536": refused, "-1": refused, "80a": refused},
		"maxMessageSize": {
			"65536": "65536", "4m": "4194304", "4 MB": "4194304", "1.5KiB": "1536", "15MiB": "15728640",
			"16MiB": refused, "1,5k": refused, "65.536": refused, "1024*1024": refused, "0": refused, "9999999999999999999P": refused,
		},
		"fileReservedTime":  {"48": "48", "5s": "5s", "3D": "72", "1h30m": "90m", "-1": refused, "-1h": refused, "1.5": refused, "99999999999": refused},
		"deleteWhen":        {"4": "04", "16; 04;": "04;16", "*": "*", "24": refused, ";": refused},
		"messageDelayLevel": {"1S  90s\t2d": "1s 90s 2d", "1 2": refused, "": refused},
		"namesrvAddr": {
			"a:1; B:2;a:1;": "a:1;b:2", "10.0.0.1,[::1]:5,::1": "10.0.0.1:9876;[::1]:5;[::1]:9876",
			"a:0": refused, "a:b": refused, ":1": refused, "http://a:1": refused, "a:1；b:2": refused,
		},
		"bindAddress":      {"LocalHost": "127.0.0.1", "[::1]": "::1", "eth0": refused},
		"brokerIP1":        {"MQ-1.test": "mq-1.test", "0.0.0.0": refused, "10.0.0.1:10911": refused, "10.0.0.256": refused},
		"brokerName":       {"订单": "订单", "a b": refused, "a\x1b[2J": refused, "\xb6\xa9": refused},
		"storePathRootDir": {"/a b/": "/a b", "": refused, "D:\rocketmq": refused},
	} {
		key, _ := NewCatalog(Serve).Lookup(name)
		for text, want := range cases {
			c := Default()
			err := key.Set(&c, text)
			if want == refused {
				require.ErrorContains(t, err, name, "%q", text)
				require.Equal(t, Default(), c)
			} else {
				require.NoError(t, err)
				require.Equal(t, want, key.Get(c), "%s=%s", name, text)
			}
		}
	}
}

func FuzzWhatAKeyPrintsReadsBack(f *testing.F) {
	for _, seed := range []string{"1", "1.5m", "4;5", "a:1", "::1", "1500us 2d", "~/x"} {
		f.Add(seed)
	}
	keys := Printed(Serve)
	f.Fuzz(func(t *testing.T, text string) {
		for _, key := range keys {
			var first, second Config
			if key.Set(&first, text) == nil && key.Get(first) != Hidden {
				require.NoError(t, key.Set(&second, key.Get(first)))
				require.Equal(t, first, second, key.Name)
			}
		}
	})
}

func TestStartIsRefusedWithTheCause(t *testing.T) {
	for layer, want := range map[string]string{
		"flushDiskType=fast":                    `flushDiskType cannot be "fast"; allowed: SYNC_FLUSH, ASYNC_FLUSH`,
		"bindAddress=0.0.0.0":                   "add allowAnonymous=true",
		"bindAddress=::":                        "add allowAnonymous=true",
		"brokerIP1=192.0.2.9":                   "add bindAddress=0.0.0.0 and allowAnonymous=true",
		"brokerIP1=mq.test|allowAnonymous=true": "sends clients to 192.0.2.9",
		"brokerIP1=gone.test":                   "does not resolve",
		"aclEnable=TRUE":                        "access control",
		"aclEnable=yes":                         "access control",
		"aclEnabled=true":                       "looks like aclEnable",
		"enableDLedgerCommitLog=true":           "automatic failover",
		"listenPort=9878":                       "the name server has 9876",
		"listenPort=2":                          "two below",
		"storePathCommitLog=/disk2/commitlog":   "outside storePathRootDir",

		"storePathRootDir=/a|storePathCommitLog=/a/log,/ab/log": "outside storePathRootDir",
	} {
		_, _, err := load(Serve, layer)
		require.ErrorContains(t, err, "my.conf: ", layer)
		require.ErrorContains(t, err, want, layer)
	}
}

func TestHarmlessValuesOfGuardsPassQuietly(t *testing.T) {
	for key := range Keys() {
		if key.IsGuard() {
			_, warnings, err := load(Serve, key.Name+"=hunter2", key.Name+"="+strings.ToLower(key.Default))
			require.NoError(t, err)
			require.Empty(t, warnings)
			_, _, err = load(Serve, key.Name+"=hunter2")
			require.ErrorContains(t, err, key.Name)
			require.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestClientsAreGivenAnAddressThatIsListenedOn(t *testing.T) {
	for layer, want := range map[string][]netip.Addr{
		"bindAddress=127.0.0.2":                     ips("127.0.0.2", "127.0.0.2"),
		"brokerIP1=127.0.0.3":                       ips("127.0.0.3", "127.0.0.3"),
		"brokerIP1=localhost":                       ips("127.0.0.1", "127.0.0.1"),
		"bindAddress=::1|brokerIP1=localhost":       ips("::1", "::1"),
		"bindAddress=127.0.0.1|brokerIP1=192.0.2.9": ips("127.0.0.1", "192.0.2.9"),
		"bindAddress=0.0.0.0":                       ips("0.0.0.0", "192.0.2.1"),
		"bindAddress=::|brokerIP1=":                 ips("::", "192.0.2.1"),
		"bindAddress=0.0.0.0|brokerIP1=mq.test":     ips("0.0.0.0", "192.0.2.9"),
	} {
		c, _, err := load(Serve, "allowAnonymous=true", layer)
		require.NoError(t, err)
		require.Equal(t, want, []netip.Addr{c.BindAddress, c.BrokerIP1}, layer)
	}
}

func TestListenPortOfANameServerIsItsOwn(t *testing.T) {
	for want, layers := range map[int][]string{
		9876: nil,
		1001: {"listenPort=1001"},
		1002: {"namesrvListenPort=1002|listenPort=1"},
		1003: {"namesrvListenPort=1", "listenPort=1003"},
	} {
		c, warnings, err := load(Namesrv, layers...)
		require.NoError(t, err)
		require.Empty(t, warnings)
		require.Equal(t, want, c.NamesrvListenPort)
	}
}

func TestIgnoredKeysAreNamedOnce(t *testing.T) {
	_, warnings, err := load(Broker,
		"storePathRootDir=/a|storePathCommitLog=/a/commitlog|storePathIndex=/b|brokerNmae=secret|traceTopicEnable=true|kvConfigPath=/k",
		"TRACE_TOPIC_ENABLE=true")
	require.NoError(t, err)
	require.Equal(t, []string{
		`my.conf: unknown key "brokerNmae" is ignored; the nearest is brokerName`,
		`my.conf: storePathIndex "/b" is not used: all data lives under storePathRootDir "/a"`,
		"these keys have no effect on apogee broker: kvConfigPath, storePathCommitLog, traceTopicEnable",
	}, warnings)
}

func TestManyUnknownKeysHideNoGuard(t *testing.T) {
	var layer strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&layer, "word%d=1|", i)
	}
	_, warnings, err := load(Serve, layer.String()+"aclEnabled=true")
	require.ErrorContains(t, err, "access control")
	require.Len(t, warnings, mostUnknownNamed+1)
	require.Equal(t, "980 more keys are unknown", warnings[mostUnknownNamed])
}
