package settings

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNodeFindsItselfAmongThePeers(t *testing.T) {
	network := Network{
		Local: func() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr("192.0.2.2")}, nil },
		Resolve: func(host string) ([]netip.Addr, error) {
			if host == "two" {
				return []netip.Addr{netip.MustParseAddr("192.0.2.2")}, nil
			}
			return nil, errors.New("no such host")
		},
	}
	for _, c := range []struct {
		command             Command
		keys, peer, refusal string
	}{
		{Serve, "peers=127.0.0.3,127.0.0.2,127.0.0.1 bindAddress=127.0.0.2", "127.0.0.2:9876", ""},
		{Serve, "peers=127.0.0.1:7000;127.0.0.2:7100", "127.0.0.1:7000", ""},
		{Serve, "peers=127.0.0.1:7000,127.0.0.1:7100 namesrvListenPort=7100", "127.0.0.1:7100", ""},
		{Serve, "peers=one,Two,three bindAddress=0.0.0.0 allowAnonymous=true", "two:9876", ""},
		{Serve, "peers=127.0.0.1,127.0.0.2 bindAddress=127.0.0.4", "", ""},
		{Broker, "peers=127.0.0.1,127.0.0.2", "", ""},
		{Namesrv, "peers=127.0.0.1:7000,127.0.0.2", "127.0.0.1:7000", ""},
		{Namesrv, "peers=127.0.0.2", "", "none of the peers"},
		{Serve, "peers=127.0.0.1:7000,127.0.0.1:7100", "", "could be any of"},
		{Serve, "peers=127.0.0.1,127.0.0.1:9876", "", "listed twice"},
		{Serve, "peers=127.0.0.1:http", "", "not a peer's address"},
		{Serve, "peers=0.0.0.0", "", "no node can be reached"},
		{Serve, "peers=192.0.2.1,192.0.2.2", "", "set bindAddress"},
		{Serve, "peers=127.0.0.1 listenPort=0", "", "cannot be 0"},
		{Serve, "peers=127.0.0.1 listenPort=9877", "", "the controller needs port 9878"},
		{Serve, "peers=127.0.0.1 flushDiskType=ASYNC_FLUSH", "", "on disk"},
	} {
		source := Source{{Name: "storePathRootDir", Text: t.TempDir()}}
		for pair := range strings.FieldsSeq(c.keys) {
			name, text, _ := strings.Cut(pair, "=")
			source = append(source, Assignment{Name: name, Text: text})
		}
		config, _, err := Load(c.command, network, source)
		if c.refusal != "" {
			require.ErrorContains(t, err, c.refusal, c.keys)
			continue
		}
		require.NoError(t, err, c.keys)
		require.Equal(t, c.peer, config.Peer, c.keys)
		if _, port := splitPeer(c.peer); c.peer != "" {
			require.Equal(t, port, config.NamesrvListenPort, c.keys)
		}
	}
}
