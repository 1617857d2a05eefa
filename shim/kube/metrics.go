package kube

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// metrics have no label that a user's names could fill.
type metrics struct {
	registry                            *prometheus.Registry
	binds, rejections                   prometheus.Counter
	bindErrors, evictions, statusWrites *prometheus.CounterVec
	bindSeconds                         prometheus.Histogram
	leader, session                     prometheus.Gauge
}

func newMetrics(s *Shim) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("allot_kube_", registry))
	byOutcome := func(name, help string, outcomes ...string) *prometheus.CounterVec {
		counters := add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"outcome"})
		for _, outcome := range outcomes {
			counters.WithLabelValues(outcome)
		}
		return counters
	}
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "binds_in_flight", Help: "Binds that are queued, or whose outcome is not known yet."},
		func() float64 { return float64(s.binds.open.Load()) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "deferred_writes", Help: "Conditions and events that wait to be written."},
		func() float64 { return float64(s.chores.len()) })
	return &metrics{
		registry:     registry,
		binds:        add.NewCounter(prometheus.CounterOpts{Name: "binds_total", Help: "Pods bound."}),
		bindErrors:   byOutcome("bind_errors_total", "Tries to bind that failed.", unknown.String(), moot.String(), refused.String()),
		evictions:    byOutcome("evictions_total", "Evictions that the core decided.", done.String(), refused.String(), "reported"),
		statusWrites: byOutcome("status_writes_total", "Writes to the status of waiting pods and of PodGroups.", "done", "outdated", "failed"),
		rejections:   add.NewCounter(prometheus.CounterOpts{Name: "rejected_facts_total", Help: "Facts that the core turned down."}),
		bindSeconds: add.NewHistogram(prometheus.HistogramOpts{
			Name: "bind_duration_seconds", Help: "Time from the core's decision to the bind.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 10)}),
		leader:  add.NewGauge(prometheus.GaugeOpts{Name: "leader", Help: "1 if this replica leads."}),
		session: add.NewGauge(prometheus.GaugeOpts{Name: "session_live", Help: "1 if the core has the whole cluster from this replica, and decides."}),
	}
}
