package launch

import (
	"cmp"
	"os"
)

// TempDir is where to put a store that is to be measured. It avoids /tmp, which is often in memory,
// where a sync costs nothing.
func TempDir() string { return cmp.Or(os.Getenv("TMPDIR"), "/var/tmp") }
