package ports

import (
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/netio/porttest"
)

func TestFreePairIsHeldFromTheStart(t *testing.T) {
	upper, lower, err := BindPair(netip.MustParseAddrPort("127.0.0.1:0"), 2)
	require.NoError(t, err)
	defer upper.Close()
	defer lower.Close()
	require.Equal(t, Of(upper)-2, Of(lower))
	require.ErrorIs(t, TryBind(netip.MustParseAddrPort(lower.Addr().String())), syscall.EADDRINUSE)
}

func TestPairWithAPortInUseNamesItAndKeepsNeither(t *testing.T) {
	lower := netip.MustParseAddrPort(porttest.Addr(t))
	upper := netip.AddrPortFrom(lower.Addr(), lower.Port()+2)
	taken, err := Bind(lower)
	require.NoError(t, err)
	defer taken.Close()

	_, _, err = BindPair(upper, 2)
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	require.ErrorContains(t, err, lower.String())
	require.NoError(t, TryBind(upper))
}
