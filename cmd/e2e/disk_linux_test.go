package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// onSmallDisk runs the test again in a mount namespace of its own. Only there does it return true,
// with a file system of 32 MiB under the test's temporary directories.
func onSmallDisk(t *testing.T) bool {
	const mountVariable = "E2E_SMALL_DISK"
	if dir := os.Getenv(mountVariable); dir != "" {
		harness.Binary(t)
		if err := syscall.Mount("small", dir, "tmpfs", 0, "size=32m"); err != nil {
			t.Skipf("cannot mount a small disk: %v", err)
		}
		t.Setenv("TMPDIR", dir)
		t.Setenv("GOTMPDIR", dir)
		return true
	}
	t.Parallel()
	harness.Binary(t)
	var output bytes.Buffer
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), mountVariable+"="+t.TempDir()), &output, &output
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := child.Start(); err != nil {
		t.Skipf("cannot make a mount namespace: %v", err)
	}
	require.NoError(t, child.Wait(), "%s", &output)
	if strings.Contains(output.String(), "--- SKIP") {
		t.Skip(output.String())
	}
	return false
}

func TestReallyFullDiskRefusesOnlySendsAndResumes(t *testing.T) {
	if !onSmallDisk(t) {
		return
	}
	neighbour, err := os.Create(filepath.Join(t.TempDir(), "neighbour"))
	require.NoError(t, err)
	defer func() { require.NoError(t, neighbour.Close()) }()
	_, err = neighbour.Write(make([]byte, 16<<20))
	require.NoError(t, err)
	takeTheLastByte := func() {
		_, err := neighbour.Write(make([]byte, 32<<20))
		require.ErrorIs(t, err, syscall.ENOSPC)
	}

	d := harness.StartWith(t, harness.Settings{"mappedFileSizeCommitLog": "1MiB", "diskReserve": "8MiB"})
	conn := harness.Dial(t, d.Broker)
	topic, doomed, group := conn.NewTopic(1), conn.NewTopic(1), conn.NewGroup()
	send, acked := harness.SendRequest(topic, strings.Repeat("x", 100<<10)), 0
	response := conn.Ask(send)
	for ; response.Code == remoting.Success; response = conn.Ask(send) {
		acked++
	}
	require.Greater(t, acked, 40)
	require.Regexp(t, `\d+ bytes are free and \d+ are needed`, string(response.Expect(remoting.ServiceNotAvailable).Remark))

	for i, end := range []func(){d.Kill, d.Stop} {
		takeTheLastByte()
		conn.Commit(group, topic, int64(i+1))
		end()
		takeTheLastByte()
		d.Restart()
		conn = harness.Dial(t, d.Broker)
		require.EqualValues(t, i+1, conn.Committed(group, topic))
		require.Len(t, conn.ReadQueue(topic, 0), acked)
		conn.Ask(send).Expect(remoting.ServiceNotAvailable)
	}
	conn.Do(harness.Request(remoting.DeleteTopicInBroker, harness.Fields{"topic": doomed}))

	require.NoError(t, neighbour.Truncate(0))
	require.EqualValues(t, acked, conn.Store(send).Int("queueOffset"))
}

func TestForcedCleaningKeepsAReallyFullDiskTakingSends(t *testing.T) {
	if !onSmallDisk(t) {
		return
	}
	d := harness.StartWith(t, harness.Settings{"mappedFileSizeCommitLog": "4MiB", "diskReserve": "8MiB", "cleanFileForciblyEnable": "true"})
	conn := harness.Dial(t, d.Broker)
	topic := conn.NewTopic(1)
	send := harness.SendRequest(topic, strings.Repeat("x", 1<<20))
	for range 26 { // more than fits beside the reserve
		harness.Await(t, "room", func() bool { return conn.Ask(send).Code == remoting.Success })
	}
	require.Positive(t, firstOffset(conn, topic))
}

func TestDaemonOutlivesRunningOutOfDescriptorsDuringARoll(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"mappedFileSizeCommitLog": "64KiB"})
	conn := harness.Dial(t, d.Broker)
	load := harness.NewLoad(t, conn.NewTopic(harness.LoadQueues))
	load.Start(conn)
	load.AwaitMore(50)

	var limit unix.Rlimit
	require.NoError(t, unix.Prlimit(d.PID(), unix.RLIMIT_NOFILE, nil, &limit))
	require.NoError(t, unix.Prlimit(d.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: limit.Max}, nil))
	harness.Await(t, "recovery to fail too", func() bool { return strings.Contains(d.Logs(), "recovery failed") })
	require.NoError(t, unix.Prlimit(d.PID(), unix.RLIMIT_NOFILE, &limit, nil))

	load.AwaitMore(50)
	require.NoError(t, load.Stop())
	load.Verify(conn)
}
