package web

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyNamesThatNoOtherSiteCanOwnPass(t *testing.T) {
	loopback, network := Hosts{Names: []string{"mq.example.com"}}, Hosts{Private: true}
	for host, want := range map[string][2]bool{
		"127.0.0.1:5557": {true, true}, "[::1]:5557": {true, true}, "LOCALHOST.:5557": {true, true}, "MQ.example.com": {true, false},
		"apogee:5557": {false, true}, "apogee.mq.svc.cluster.local:5557": {false, true},
		"localhost.example.com": {false, false}, "127.0.0.1.example.com:5557": {false, false}, "example.com.:5557": {false, false},
	} {
		require.Equal(t, want, [2]bool{loopback.Allow(host), network.Allow(host)}, host)
	}
}
