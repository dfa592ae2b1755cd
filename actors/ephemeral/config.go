package ephemeral

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/actors/settings"
)

// TempStore names a directory that does not exist.
func TempStore() string { return filepath.Join(os.TempDir(), "apogee-ephemeral-"+rand.Text()[:12]) }

// Config settles the settings of a server with its store in dir. Those that are given count in full, but may not move the store.
// Those that are borrowed, from a file or an environment that a real broker may use too, do not count where they
// name that broker's files, addresses, ports or peers.
func Config(dir string, borrowed, given settings.Source) (config settings.Config, warnings []string, err error) {
	catalog := settings.NewCatalog(settings.Serve)
	keyOf := func(a settings.Assignment) string {
		if key, found := catalog.Lookup(a.Name); found {
			return key.Name
		}
		name, _ := catalog.Spelling(a.Name)
		return name
	}
	for _, a := range given {
		if key := keyOf(a); placesFiles(key) {
			return config, nil, fmt.Errorf("an ephemeral store is deleted at the end, so %s cannot place it; TMPDIR does", key)
		}
	}
	borrowed = slices.DeleteFunc(slices.Clone(borrowed), func(a settings.Assignment) bool {
		key := keyOf(a)
		return placesFiles(key) || strings.HasSuffix(key, "Port") || slices.Contains([]string{
			settings.KeyNamesrvAddr, "peers", "brokerRole", "brokerId", "haMasterAddress", "totalReplicas", "inSyncReplicas", "alertWebhook",
			"bindAddress", "brokerIP1", "brokerIP2",
		}, key)
	})
	var own settings.Source
	for name, text := range map[string]string{
		"storePathRootDir": dir, "listenPort": "0", "namesrvListenPort": "0", // which frees the other ports too
		"diskReserve": "1MiB", "mappedFileSizeCommitLog": "8MiB", // these are allocated at the start
	} {
		own = append(own, settings.Assignment{Name: name, Text: text, Origin: "ephemeral"})
	}
	return settings.Load(settings.Serve, settings.SystemNetwork(), own, borrowed, given)
}

func placesFiles(key string) bool {
	return strings.HasPrefix(key, "storePath") || key == "kvConfigPath"
}
