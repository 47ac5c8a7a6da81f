package control

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/report"
)

func (s *Server) metrics() handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	page := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return func(w http.ResponseWriter, r *http.Request) error {
		page.ServeHTTP(w, r)
		return nil
	}
}

// metric makes the samples of one series.
type metric func(value float64, labels ...string) prometheus.Metric

func newMetric(kind prometheus.ValueType, name, help string, labels ...string) metric {
	desc := prometheus.NewDesc(name, help, labels, nil)
	return func(value float64, labels ...string) prometheus.Metric {
		sample, err := prometheus.NewConstMetric(desc, kind, value, labels...)
		if err != nil {
			return prometheus.NewInvalidMetric(desc, err)
		}
		return sample
	}
}

const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue

var (
	eventsTotal   = newMetric(counter, "skewproxy_events_total", "Events observed.")
	runVerdict    = newMetric(gauge, "skewproxy_verdict", "1 for the verdict so far, 0 for the others.", "verdict")
	findings      = newMetric(gauge, "skewproxy_assertion_findings", "Failures that an assertion has found.", "name", "type")
	faultMatched  = newMetric(counter, "skewproxy_fault_matched_total", "Operations or connections that a fault matched.", "name", "type")
	faultFired    = newMetric(counter, "skewproxy_fault_fired_total", "Times that a fault fired.", "name", "type")
	toxicFired    = newMetric(counter, "skewproxy_toxic_fired_total", "Connections that a toxic of Toxiproxy's API acted on.", "proxy", "name", "type")
	bytesReceived = newMetric(counter, "toxiproxy_proxy_received_bytes_total", "Bytes read from clients.", "direction", "proxy", "listener", "upstream")
	bytesSent     = newMetric(counter, "toxiproxy_proxy_sent_bytes_total", "Bytes written to clients.", "direction", "proxy", "listener", "upstream")
)

// collector reads the counts when it is scraped, so that metrics cost traffic nothing.
type collector struct{ *Server }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(samples chan<- prometheus.Metric) {
	run := c.live.Verdict()
	samples <- eventsTotal(float64(run.Events))
	current := map[assertions.Verdict]float64{run.Verdict: 1}
	for _, v := range []assertions.Verdict{assertions.Pass, assertions.Fail, assertions.Inconclusive} {
		samples <- runVerdict(current[v], string(v))
	}
	for _, a := range run.Assertions {
		samples <- findings(float64(len(a.Findings)), a.Name, a.Type)
	}
	for _, f := range c.live.Faults() {
		samples <- faultMatched(float64(f.Counts.Matched), f.Name, f.Type)
		samples <- faultFired(float64(f.Counts.Fired), f.Name, f.Type)
	}
	for _, p := range c.Proxies.Statuses() {
		samples <- bytesReceived(float64(p.Read), "upstream", p.Name, p.Listen, report.Redact(p.Upstream))
		samples <- bytesSent(float64(p.Written), "downstream", p.Name, p.Listen, report.Redact(p.Upstream))
		for _, t := range p.Toxics {
			samples <- toxicFired(float64(t.Fired), p.Name, t.Name, t.Type)
		}
	}
}
