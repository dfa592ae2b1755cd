package main

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestHeadroomShrinksWithALargeHeapAndComesBack(t *testing.T) {
	t.Setenv("GOGC", "")
	settlesAt := func(percent uint64) {
		require.Eventually(t, func() bool {
			runtime.GC()
			setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(setting)
			return setting[0].Value.Uint64() == percent
		}, 12*time.Second, time.Millisecond)
	}
	limitHeadroom()
	large := make([]byte, 3*ampleGarbage)
	settlesAt(33)
	runtime.KeepAlive(large)
	settlesAt(400)
}
