package daemon_test

import (
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/porttest"
)

// countingNameServer agrees to everything.
type countingNameServer struct{ announcements atomic.Int32 }

func (n *countingNameServer) Open(*netio.Conn) netio.Session { return n }
func (*countingNameServer) EndRead()                         {}
func (*countingNameServer) Close()                           {}

func (n *countingNameServer) Serve(call netio.Call, request *remoting.Frame) {
	if request.Code == remoting.RegisterTopic {
		n.announcements.Add(1)
	}
	call.Fail(nil)
}

func TestANewBrokerPermissionIsNotAnnouncedTopicByTopic(t *testing.T) {
	t.Parallel()
	counting := &countingNameServer{}
	server, err := netio.Serve(netio.Config{Log: zerolog.Nop()}, counting, porttest.Listen(t))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	rig := daemontest.Start(t, 1, func(c *settings.Config) { c.NamesrvAddr = []string{server.Addr().String()} })
	rig.NewTopic("t", 1)
	rig.Await("the topic's announcement", func() bool { return counting.announcements.Load() > 0 })
	before := counting.announcements.Load()

	rig.Do(remoting.Command{Code: remoting.UpdateBrokerConfig, Body: []byte("brokerPermission=4")})

	require.Equal(t, before, counting.announcements.Load())
}
