package skewtest

import (
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario"
)

// Option changes a run, as the flag of the same name does.
type Option func(*config)

type config struct {
	scenario.Overrides
	seed  uint64
	trace string
}

// Set changes one of the scenario's parameters.
func Set(name, value string) Option { return func(c *config) { c.Set[name] = value } }

// Upstream uses the broker at [PROXY=]ADDR in place of a local one.
func Upstream(addr string) Option { return func(c *config) { c.Upstream = append(c.Upstream, addr) } }

// Listen makes a proxy listen at [PROXY=]ADDR in place of a free port.
func Listen(addr string) Option { return func(c *config) { c.Listen = append(c.Listen, addr) } }

// TLS makes the proxies speak TLS. Clients need [Settings.TLSConfig].
func TLS() Option { return func(c *config) { c.TLS = true } }

// Seed repeats the chances of an earlier run.
func Seed(seed uint64) Option { return func(c *config) { c.seed = seed } }

// Duration replaces the scenario's duration.
func Duration(d time.Duration) Option { return func(c *config) { c.Duration = d } }

// Trace writes the run's trace to a file, for `skewproxy check`.
func Trace(path string) Option { return func(c *config) { c.trace = path } }
