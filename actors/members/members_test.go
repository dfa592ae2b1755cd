package members

import (
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
)

type openPeer struct{ messages.Peer }

func (openPeer) ID() uint64   { return 1 }
func (openPeer) Closed() bool { return false }

func TestWhatAConnectionSubscribesToIsBounded(t *testing.T) {
	table, peer := NewTable(zerolog.Nop(), func(string) bool { return false }), openPeer{}
	overHalf := []remoting.SubscriptionData{{Topic: strings.Repeat("t", MaxBytesPerConnection/2)}}
	join := func(group string, subscriptions []remoting.SubscriptionData) error {
		return table.JoinConsumers(Client{Peer: peer, ID: "c"}, remoting.ConsumerData{Group: group, Subscriptions: subscriptions}, time.Now())
	}
	require.NoError(t, join("first", overHalf))
	require.NoError(t, join("first", overHalf), "a heartbeat replaces the one before")
	require.ErrorContains(t, join("second", overHalf), "past the limit")
	require.NoError(t, join("small", nil))
	table.Leave(peer, Consumer, "first")
	require.NoError(t, join("second", overHalf))
}
