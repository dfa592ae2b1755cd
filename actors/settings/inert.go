package settings

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"
)

// inertKeys names the keys of RocketMQ 4 and 5 that have no effect here: they tune its threads,
// queues and files, or switch on what is always on. A key of the table overrides its line.
//
//go:embed inert_keys.txt
var inertKeys string

func inertNames() []string { return strings.Fields(inertKeys) }

// checkStorePaths looks at the keys that place one part of RocketMQ's store. Everything lives under
// the root here, and a user who meant the data for another disk must hear of it.
func (l *loader) checkStorePaths() {
	root := l.config.StorePathRootDir
	elsewhere := func(name string) (entry, bool) {
		e := l.inert[name]
		for dir := range strings.SplitSeq(e.text, ",") {
			if dir = strings.TrimSpace(dir); dir != "" && !within(root, dir) {
				return e, true
			}
		}
		return e, false
	}
	if e, found := elsewhere("storePathCommitLog"); found {
		l.fail(e, fmt.Errorf("storePathCommitLog %.200q is outside storePathRootDir %q, where Apogee keeps the log; "+
			"set storePathRootDir to the disk that you want, and remove storePathCommitLog", e.text, root))
	}
	for _, name := range []string{
		"storePathConsumeQueue", "storePathIndex", "storeCheckpoint", "abortFile",
		"storePathDLedgerCommitLog", "storePathEpochFile", "storePathBrokerIdentity",
	} {
		if e, found := elsewhere(name); found {
			l.warn("%s: %s %.200q is not used: all data lives under storePathRootDir %q", e.origin, name, e.text, root)
			delete(l.inert, name)
		}
	}
}

func within(root, dir string) bool {
	dir, err := parsePath(dir)
	if err != nil {
		return false
	}
	relative, err := filepath.Rel(root, dir)
	return err == nil && filepath.IsLocal(relative)
}
