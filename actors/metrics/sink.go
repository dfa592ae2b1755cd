package metrics

import "github.com/prometheus/client_golang/prometheus"

// sink takes the series of one scrape.
type sink chan<- prometheus.Metric

// family adds a series, with a value for each of its labels.
type family func(value float64, labels ...string)

func (s sink) gauge(name, help string, labels ...string) family {
	return s.family(prometheus.GaugeValue, prometheus.NewDesc(name, help, labels, nil))
}

func (s sink) counter(name, help string, labels ...string) family {
	return s.family(prometheus.CounterValue, prometheus.NewDesc(name, help, labels, nil))
}

func (s sink) family(kind prometheus.ValueType, desc *prometheus.Desc) family {
	return func(value float64, labels ...string) {
		metric, err := prometheus.NewConstMetric(desc, kind, value, labels...)
		if s.fail(err); err == nil {
			s <- metric
		}
	}
}

// fail has an error logged, if there is one.
func (s sink) fail(err error) {
	if err != nil {
		s <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
