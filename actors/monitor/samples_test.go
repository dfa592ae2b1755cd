package monitor

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/stretchr/testify/require"
)

func TestQuantilesCoverOnlyWhatCameSinceTheLastReading(t *testing.T) {
	h := prometheus.NewHistogram(prometheus.HistogramOpts{Name: "h", Buckets: []float64{1, 2, 4}})
	after := func(values ...float64) *dto.Histogram {
		for _, v := range values {
			h.Observe(v)
		}
		var m dto.Metric
		require.NoError(t, h.Write(&m))
		return m.Histogram
	}
	first, second, third := after(0.2, 0.3), after(1.5, 3, 3, 3), after(100)
	require.Equal(t, []float64{0.5, 0, 2, 4, 4}, []float64{
		quantile(0.5, nil, first), quantile(0.5, first, first), quantile(0.25, first, second), quantile(1, first, second), quantile(0.5, second, third),
	})
}
