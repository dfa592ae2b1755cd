package stats

import "time"

// Window is a stretch of time that ends now.
type Window int

// The windows. Topics and groups have the first three; the whole broker has all.
const (
	Minute Window = iota
	Hour
	Day
	TenSeconds
	TenMinutes

	windowsPerKey = 3
	windowCount   = 5
)

// slots cuts a window into steps. It moves on a step at a time, so it covers up to one step less than its name says.
func (w Window) slots() (count int64, step time.Duration) {
	switch w {
	case TenSeconds:
		return 10, time.Second
	case Minute:
		return 6, 10 * time.Second
	case TenMinutes:
		return 10, time.Minute
	case Hour:
		return 6, 10 * time.Minute
	default:
		return 12, 2 * time.Hour
	}
}

// Count is an amount of traffic.
type Count struct {
	Messages, Bytes int64
	Calls           int64 // the batches or pulls that carried it
}

func (c *Count) add(more Count) {
	c.Messages, c.Bytes, c.Calls = c.Messages+more.Messages, c.Bytes+more.Bytes, c.Calls+more.Calls
}

// Rate is the traffic of a window.
type Rate struct {
	Count
	Span time.Duration // what the window covers: at least a second, and no more than the broker has run
}

// PerSecond divides one of the rate's counts by its span.
func (r Rate) PerSecond(n int64) float64 { return float64(n) / max(r.Span, time.Second).Seconds() }

// TPS is messages a second.
func (r Rate) TPS() float64 { return r.PerSecond(r.Messages) }

// Figures is a counter at one time.
type Figures struct {
	Total Count             // since the broker started
	Over  [windowCount]Rate // by [Window]
}

type bucket struct {
	slot, calls     uint32
	messages, bytes int64
}

// counter keeps a bucket only for a step that had traffic, so it takes under 1 KiB.
type counter struct {
	total   Count
	latest  Count // of one second, and not yet in the buckets, which would cost a cache miss each
	second  int64
	buckets [][]bucket // by window, oldest first
}

func newCounter(windows int) *counter { return &counter{buckets: make([][]bucket, windows)} }

func (c *counter) add(uptime time.Duration, n Count) {
	if second := int64(uptime / time.Second); second != c.second {
		c.settle()
		c.second = second
	}
	c.total.add(n)
	c.latest.add(n)
}

func (c *counter) settle() {
	n, uptime := c.latest, time.Duration(c.second)*time.Second
	if n == (Count{}) {
		return
	}
	c.latest = Count{}
	for w, buckets := range c.buckets {
		count, step := Window(w).slots()
		if slot := uint32(uptime / step); len(buckets) == 0 || buckets[len(buckets)-1].slot < slot {
			if int64(len(buckets)) == count {
				buckets = append(buckets[:0], buckets[1:]...)
			}
			buckets = append(buckets, bucket{slot: slot})
			c.buckets[w] = buckets
		}
		last := &buckets[len(buckets)-1]
		last.calls, last.messages, last.bytes = last.calls+uint32(n.Calls), last.messages+n.Messages, last.bytes+n.Bytes
	}
}

func (c *counter) figures(uptime time.Duration) (f Figures) {
	if c == nil {
		return f
	}
	c.settle()
	f.Total = c.total
	for w, buckets := range c.buckets {
		count, step := Window(w).slots()
		first := max(int64(uptime/step)-count+1, 0)
		f.Over[w].Span = max(uptime-time.Duration(first)*step, time.Second)
		for _, b := range buckets {
			if int64(b.slot) >= first {
				f.Over[w].add(Count{b.messages, b.bytes, int64(b.calls)})
			}
		}
	}
	return f
}
