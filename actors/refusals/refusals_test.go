package refusals

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
)

func client(host, port int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, byte(host >> 8), byte(host)}), uint16(port))
}

func TestRepeatsAreCountedAndLoggedOnce(t *testing.T) {
	var log bytes.Buffer
	l := New(zerolog.New(&log))
	for port := range 50 {
		l.Failed(client(1, port), remoting.SendMessageV2, remoting.Errorf(remoting.NoPermission, "read-only"))
		l.Failed(client(1, port), remoting.QueryConsumerOffset, remoting.Errorf(remoting.QueryNotFound, "none yet"))
	}
	got := l.Recent()
	require.Equal(t, []remoting.Refusal{{
		Client: "127.0.0.1:49", Request: "send", Status: remoting.NoPermission, Cause: "read-only", Count: 50, First: got[0].First, Last: got[0].Last,
	}}, got)
	require.Equal(t, 1, strings.Count(log.String(), "\n"))
}

func TestFloodsStayBoundedAndPushNothingElseOut(t *testing.T) {
	var log bytes.Buffer
	l := New(zerolog.New(&log))
	l.Record(client(1, 1), "pull", errors.New("rare"))
	for i := range 1000 {
		l.Record(client(1, 1), "send", fmt.Errorf("%d %s", i, strings.Repeat("é", MaxCauseSize)))
	}
	got := l.Recent()
	require.Len(t, got, MaxAlike+1)
	require.Equal(t, "rare", got[MaxAlike].Cause)
	require.Len(t, got[0].Cause, MaxCauseSize)
	for host := range 1000 {
		l.Record(client(host, 1), "send", errors.New("busy"))
	}
	require.Len(t, l.Recent(), MaxKept)
	require.Equal(t, map[int32]int64{remoting.SystemError: 2001}, l.Totals())
	require.Less(t, strings.Count(log.String(), "\n"), 100)
}
