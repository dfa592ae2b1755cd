package main

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/porttest"
)

// cannedServer answers every request with one body.
type cannedServer struct{ body []byte }

func (s cannedServer) Open(*netio.Conn) netio.Session { return s }
func (cannedServer) EndRead()                         {}
func (cannedServer) Close()                           {}
func (s cannedServer) Serve(call netio.Call, _ *remoting.Frame) {
	call.Reply(remoting.Command{Body: s.body})
}

func serveJSON(t *testing.T, answer any) (address string) {
	body, err := json.Marshal(answer)
	require.NoError(t, err)
	server, err := netio.Serve(netio.Config{Log: zerolog.Nop()}, cannedServer{body}, porttest.Listen(t))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server.Addr().String()
}

func serveBrokerList(t *testing.T, addresses ...string) string {
	info := remoting.ClusterInfo{Brokers: map[string]remoting.BrokerData{}}
	for i, address := range addresses {
		info.Brokers[string(rune('a'+i))] = remoting.BrokerData{Name: string(rune('a' + i)), Addrs: map[int64]string{remoting.MasterID: address}}
	}
	return serveJSON(t, info)
}

func TestActorsArePrintedUnderTheirParents(t *testing.T) {
	failedAt := time.Date(2026, 5, 4, 3, 2, 1, 0, time.Local)
	actors := []remoting.ActorStatus{
		{Name: "root", Supervisor: true, State: "running"},
		{Name: "store", Parent: "root", Supervisor: true, State: "running"},
		{Name: "registry", Parent: "root", State: "running", Mailbox: 12},
		{Name: "flush", Parent: "store", State: "restarting", Restarts: 3, LastFailure: "bad\t\x1b[2J\nstack", FailedAt: failedAt.UnixMilli()},
	}
	broker := serveJSON(t, actors)
	t.Setenv("NAMESRV_ADDR", serveBrokerList(t, broker))

	out, _, err := runCommand("actors")
	require.NoError(t, err)
	require.Equal(t, `ACTOR       STATE       MAILBOX  RESTARTS  LAST FAILURE
root        running     -        0         -
  store     running     -        0         -
    flush   restarting  0        3         2026-05-04 03:02:01 bad\t\x1b[2J
  registry  running     12       0         -
`, out)

	out, _, err = runCommand("actors", "-b", broker, "--json")
	require.NoError(t, err)
	var printed []remoting.ActorStatus
	require.NoError(t, json.Unmarshal([]byte(out), &printed))
	require.Equal(t, actors, printed)
}

func TestActorsNeverGuessesTheBroker(t *testing.T) {
	first, second := serveJSON(t, nil), serveJSON(t, nil)
	_, _, err := runCommand("actors", "crash", "flush", "-n", serveBrokerList(t, first, second))
	require.ErrorContains(t, err, "-b "+first+" (a)")
	require.ErrorContains(t, err, "-b "+second+" (b)")
	_, _, err = runCommand("actors", "-n", serveBrokerList(t))
	require.ErrorContains(t, err, "no broker is registered")
}
