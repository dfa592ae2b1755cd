package daemontest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
)

func TestRigKeepsItsStoreThroughEveryKindOfRestart(t *testing.T) {
	r := daemontest.Start(t, 1)
	r.NewTopic("orders", 1)
	r.NewGroup("billing")
	for i, restart := range []func(){r.PowerLoss, r.Restart, func() { r.Crash("flush") }} {
		r.Do(daemontest.SendRequest("orders", 0, "paid", "TAGS", "new"))
		restart()
		require.Len(t, r.ReadQueue("orders", 0), i+1)
	}
}
