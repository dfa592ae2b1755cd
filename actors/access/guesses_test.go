package access

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func at(addr string, port int) netip.AddrPort {
	return netip.AddrPortFrom(netip.MustParseAddr(addr), uint16(port))
}

// answered counts how many of 1,000 wrong passwords are told that they are.
func answered(g *guesses, now time.Time, attempt func(i int) (netip.AddrPort, string)) (n int) {
	for i := range 1000 {
		if from, user := attempt(i); g.allow(from, user, false, now) {
			n++
		}
	}
	return n
}

func TestOneConnectionRunsOutOfGuessesAndHarmsNoOther(t *testing.T) {
	g, now := newGuesses(), time.Now()
	stale := func(int) (netip.AddrPort, string) { return at("10.0.0.1", 1), "shop" }
	require.Equal(t, 10, answered(g, now, stale))
	require.False(t, g.allow(at("10.0.0.1", 1), "shop", true, now), "a right guess must look like a wrong one")
	require.Equal(t, 1, answered(g, now.Add(time.Second), stale))
	require.True(t, g.allow(at("10.0.0.1", 2), "shop", true, now.Add(time.Second)))
	require.Equal(t, 10, answered(g, now.Add(time.Minute), stale), "also for a user that is known there")
}

func TestClientsWithAnOldPasswordLeaveRoomForANewOne(t *testing.T) {
	g, now := newGuesses(), time.Now()
	stale := func(i int) (netip.AddrPort, string) { return at("10.0.0.1", i%40), "shop" }
	for second := range 30 {
		now := now.Add(time.Duration(second) * time.Second)
		require.Positive(t, answered(g, now, stale))
		require.True(t, g.allow(at("10.0.0.1", 1000+second), "shop", true, now), "second %d", second)
	}
}

func TestAKnownUsersPasswordIsLimitedToo(t *testing.T) {
	g, now := newGuesses(), time.Now()
	require.True(t, g.allow(at("10.0.0.1", 5000), "admin", true, now))
	require.Equal(t, 100, answered(g, now, func(i int) (netip.AddrPort, string) { return at("10.0.0.1", i), "admin" }))
	require.True(t, g.allow(at("10.0.0.1", 5001), "shop", true, now))
}

func TestAHugeNameIsNotKept(t *testing.T) {
	g := newGuesses()
	g.allow(at("10.0.0.1", 1), strings.Repeat("x", 1<<20), false, time.Now())
	require.Less(t, len(g.connections.Keys()[0].user), 1<<10)
}

func TestNewConnectionsAndNamesGainAGuesserNothing(t *testing.T) {
	for _, addr := range []func(int) string{
		func(int) string { return "10.0.0.1" },
		func(i int) string { return fmt.Sprintf("2001:db8::%x", i) },
	} {
		g, now := newGuesses(), time.Now()
		require.True(t, g.allow(at(addr(0), 5000), "shop", true, now))
		spray := func(i int) (netip.AddrPort, string) { return at(addr(i), i), fmt.Sprint("user", i) }
		require.Equal(t, 100, answered(g, now, spray))
		require.False(t, g.allow(at(addr(0), 5001), "admin", true, now))
		require.True(t, g.allow(at(addr(0), 5001), "shop", true, now), "it has signed in from there before")
		require.True(t, g.allow(at("10.0.0.2", 1), "admin", true, now))
		require.Equal(t, 10, answered(g, now.Add(time.Second), spray))
	}
}
