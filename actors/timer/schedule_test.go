package timer

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

var (
	testNow        = time.UnixMilli(1_000_000).Add(time.Microsecond)
	propertyFormat = strings.NewReplacer("=", "\x01", " ", "\x02")
)

func TestDueTimes(t *testing.T) {
	const now, refused, day = 1_000_001, -1, 86_400_000
	cfg := settings.DefaultIn(t.TempDir())
	for properties, want := range map[string]int64{
		"DELAY=2":                                now + 5000,
		"DELAY=9223372036854775807":              now + 2*3_600_000,
		"DELAY=0":                                0,
		"DELAY=soon":                             refused,
		"TIMER_DELAY_MS=7 DELAY=1":               now + 1000,
		"TIMER_DELAY_MS=7 DELAY=-1":              now + 7,
		"TIMER_DELAY_MS=7 TIMER_DELAY_SEC=2":     now + 2000,
		"TIMER_DELIVER_MS=5 TIMER_DELAY_MS=7":    now + 7,
		"TIMER_DELIVER_MS=1000001":               now,
		"TIMER_DELIVER_MS=1000000":               0,
		"TIMER_DELAY_SEC=34560000":               now + 400*day,
		"TIMER_DELAY_SEC=34560001":               refused,
		"TIMER_DELAY_SEC=18446744073709552":      refused, // wraps to 384 ms
		"TIMER_DELAY_SEC=-9223372036854775808":   0,
		"TIMER_DELAY_MS=9223372036854775807":     refused,
		"TIMER_DELIVER_MS=9223372036854775807":   refused,
		"TIMER_DELIVER_MS=99999999999999999999":  refused,
		"TIMER_DELAY_MS=1.5":                     refused,
		"TIMER_DELAY_MS=5 TIMER_DEL_UNIQKEY=abc": refused,
	} {
		asked := readDelay(record.Properties(propertyFormat.Replace(properties)))
		due, _, err := asked.due(&cfg, testNow)
		if err != nil {
			require.EqualValues(t, remoting.MessageIllegal, remoting.StatusOf(err))
			due = refused
		}
		require.Equal(t, want, due, properties)
	}
}

func FuzzDelayIsWithinTheLimit(f *testing.F) {
	f.Add("TIMER_DELAY_SEC=5 DELAY=0")
	f.Add("TIMER_DELIVER_MS=922337203685477580")
	cfg := settings.DefaultIn(f.TempDir())
	f.Fuzz(func(t *testing.T, properties string) {
		asked := readDelay(record.Properties(propertyFormat.Replace(properties)))
		if due, _, _ := asked.due(&cfg, testNow); due != 0 {
			require.WithinRange(t, time.UnixMilli(due), testNow, testNow.Add(cfg.TimerMaxDelay+time.Millisecond))
		}
	})
}

func FuzzHandleSurvivesEncoding(f *testing.F) {
	f.Add(handle{[]byte("orders"), []byte("broker-a"), 17, []byte("a key")}.encode())
	f.Fuzz(func(t *testing.T, text string) {
		if h, err := decodeHandle(text); err == nil {
			again, err := decodeHandle(h.encode())
			require.NoError(t, err)
			require.Equal(t, h, again)
		}
	})
}
