package migrate_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/migrate"
	"github.com/apogee-mq/apogee/storage"
)

func TestWhatCannotBeImportedIsRefusedBeforeAnyWrite(t *testing.T) {
	for refusal, change := range map[string]func(*source){
		"in RocksDB":                     func(s *source) { s.put("config/consumerOffsets/CURRENT", "") },
		"DLedger":                        func(s *source) { s.put("dledger-n0/data/0", "") },
		"already an Apogee store":        func(s *source) { s.put("manifest.json", "") },
		"not a RocketMQ store":           func(s *source) { s.dir = filepath.Join(s.dir, "commitlog") },
		"consumerOffset.json is damaged": func(s *source) { s.put("config/consumerOffset.json", "\x00\x00") },
		"--from-commitlog":               func(s *source) { require.NoError(t, os.RemoveAll(filepath.Join(s.dir, "commitlog"))) },
		"only to be read": func(s *source) {
			link := filepath.Join(t.TempDir(), "link")
			require.NoError(t, os.Symlink(filepath.Join(s.dir, "config"), link))
			s.cfg.StorePathRootDir = filepath.Join(link, "new", "store")
		},
	} {
		s := newSource(t, "t")
		s.send("t", "x")
		s.write()
		change(s)
		_, err := s.run()
		require.ErrorContains(t, err, refusal)
		require.NoDirExists(t, s.cfg.StorePathRootDir)
	}
}

func TestWhatDoesNotCarryOverIsNamed(t *testing.T) {
	s := newSource(t, "compacted")
	s.topics["compacted"].Attributes["cleanup.policy"] = "COMPACTION"
	s.topics["compacted"].Attributes["message.type"] = "FIFO"
	s.topics["compacted"].Attributes["reserve.time"] = "1"
	s.send("compacted", "x")
	s.put("config/users/CURRENT", "")
	s.put("config/consumerOffset.json", "")
	s.put("config/consumerOffset.json.bak", `{"offsetTable":{"compacted@g":{0:1}}}`)
	i := s.imported()
	require.Regexp(t, `consumerOffset.json, which is damaged.*\n.*ACL users.*\nthe reserve.time.*\nthe compaction of topic compacted`, strings.Join(i.LeftOut, "\n"))
	require.Equal(t, map[string]string{"message.type": "FIFO"}, i.State.Topics.Named("compacted").Attributes)
	require.EqualValues(t, 1, i.committed("g", "compacted"))
}

func TestInterruptedImportLeavesNoStore(t *testing.T) {
	s := newSource(t, "t")
	s.send("t", strings.Repeat("a", 3000), strings.Repeat("b", 3000))
	s.write()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	o, killed := s.options(), filepath.Join(t.TempDir(), "killed")
	o.Progress = func(done, total int64) {
		if done == total && ctx.Err() == nil {
			require.NoError(t, os.CopyFS(killed, os.DirFS(s.cfg.StorePathRootDir)))
			interrupt()
		}
	}
	_, err := migrate.Import(ctx, o)
	require.ErrorIs(t, err, context.Canceled)
	left, err := os.ReadDir(s.cfg.StorePathRootDir)
	require.NoError(t, err)
	require.Empty(t, left)

	s.cfg.StorePathRootDir = killed
	_, err = storage.Open(s.storeOptions())
	require.ErrorContains(t, err, "did not finish")
	i := s.importAsWritten()
	require.Len(t, i.read("t"), 2)
	_, err = s.run()
	require.ErrorContains(t, err, "is not empty")
	require.Len(t, i.read("t"), 2)
}
