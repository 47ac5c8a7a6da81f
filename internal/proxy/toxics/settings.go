package toxics

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
	toxi "github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/skewproxy/skewproxy/internal/scenario/units"
)

// Type describes one toxic as a fault in a scenario.
type Type struct {
	Name, Summary string
	// New returns a pointer to the toxic's settings, with their defaults.
	New func() Settings
}

// Settings describes a toxic.
type Settings interface {
	Toxic() Toxic
}

// Types lists Toxiproxy's seven toxics.
func Types() []Type {
	all := Reach{Stream: "downstream", Toxicity: 1}
	return []Type{
		{"latency", "Delays all data.", func() Settings { return &latency{Reach: all} }},
		{"bandwidth", "Limits the rate of data.", func() Settings { return &bandwidth{Reach: all} }},
		{"slow_close", "Delays the end of the stream.", func() Settings { return &slowClose{Reach: all} }},
		{"timeout", "Discards all data, and may close the connection later.", func() Settings { return &timeout{Reach: all} }},
		{"reset_peer", "Resets the connection when data comes.", func() Settings { return &reset{Reach: all} }},
		{"slicer", "Cuts data into small writes.", func() Settings { return &slicer{Reach: all} }},
		{"limit_data", "Closes the connection after a number of bytes.", func() Settings { return &limitData{Reach: all} }},
	}
}

// Reach holds the settings that all toxics share.
type Reach struct {
	Stream   Stream  `yaml:"stream" doc:"The direction to act on: upstream is toward the broker, downstream toward the client."`
	Toxicity float64 `yaml:"toxicity" doc:"The share of connections to act on, from 0 to 1."`
}

func (r Reach) with(attributes toxi.Toxic) Toxic {
	t := Toxic{Direction: stream.Downstream, Toxicity: r.Toxicity, Attributes: attributes}
	if r.Stream == "upstream" {
		t.Direction = stream.Upstream
	}
	return t
}

// Validate checks the toxicity.
func (r Reach) Validate() error {
	if r.Toxicity >= 0 && r.Toxicity <= 1 {
		return nil
	}
	return fmt.Errorf("toxicity: must be from 0 to 1, not %v", r.Toxicity)
}

// Stream is a direction, by Toxiproxy's name for it.
type Stream string

// Choices lists the directions.
func (Stream) Choices() []string { return []string{"upstream", "downstream"} }

// Millis is a duration whose unit may be left out, as in Toxiproxy.
type Millis int64

// MarshalText writes the duration with its unit.
func (m Millis) MarshalText() ([]byte, error) { return []byte(millis(int64(m)).String()), nil }

// UnmarshalText reads a duration, or a number of milliseconds.
func (m *Millis) UnmarshalText(text []byte) error {
	n, err := countOf(time.Millisecond, string(text))
	*m = Millis(n)
	return err
}

// Micros is like Millis, for the one attribute that Toxiproxy counts in microseconds.
type Micros int64

// MarshalText writes the duration with its unit.
func (m Micros) MarshalText() ([]byte, error) {
	return []byte((time.Duration(m) * time.Microsecond).String()), nil
}

// UnmarshalText reads a duration, or a number of microseconds.
func (m *Micros) UnmarshalText(text []byte) error {
	n, err := countOf(time.Microsecond, string(text))
	*m = Micros(n)
	return err
}

func countOf(unit time.Duration, text string) (int64, error) {
	if _, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
		text += strings.TrimPrefix(unit.String(), "1")
	}
	d, err := units.ParseDuration(text)
	switch {
	case err != nil:
		return 0, err
	case d < 0:
		return 0, fmt.Errorf("%q is negative", text)
	case d%unit != 0:
		return 0, fmt.Errorf("%q is finer than this toxic's step of %s", text, unit)
	}
	return int64(d / unit), nil
}

type latency struct {
	Reach   `yaml:",inline"`
	Latency Millis `yaml:"latency" doc:"How long data is delayed. A bare number is in milliseconds." required:"true"`
	Jitter  Millis `yaml:"jitter" doc:"The most that is added to or taken from each delay. A bare number is in milliseconds."`
}

func (s *latency) Toxic() Toxic {
	return s.with(&toxi.LatencyToxic{Latency: int64(s.Latency), Jitter: int64(s.Jitter)})
}

type bandwidth struct {
	Reach `yaml:",inline"`
	Rate  int32 `yaml:"rate" doc:"The rate in kilobytes a second. At 0, data waits until the toxic is removed." required:"true"`
}

func (s *bandwidth) Toxic() Toxic { return s.with(&toxi.BandwidthToxic{Rate: int64(s.Rate)}) }

type slowClose struct {
	Reach `yaml:",inline"`
	Delay Millis `yaml:"delay" doc:"How long the close is delayed. A bare number is in milliseconds." required:"true"`
}

func (s *slowClose) Toxic() Toxic { return s.with(&toxi.SlowCloseToxic{Delay: int64(s.Delay)}) }

type timeout struct {
	Reach   `yaml:",inline"`
	Timeout Millis `yaml:"timeout" doc:"How long after the last data the connection closes; 0 is never. A bare number is in milliseconds."`
}

func (s *timeout) Toxic() Toxic { return s.with(&toxi.TimeoutToxic{Timeout: int64(s.Timeout)}) }

type reset struct {
	Reach   `yaml:",inline"`
	Timeout Millis `yaml:"timeout" doc:"How long after the first data the reset comes. A bare number is in milliseconds."`
}

func (s *reset) Toxic() Toxic { return s.with(&toxi.ResetToxic{Timeout: int64(s.Timeout)}) }

type slicer struct {
	Reach         `yaml:",inline"`
	AverageSize   int    `yaml:"average_size" doc:"The size of a slice in bytes." required:"true"`
	SizeVariation int    `yaml:"size_variation" doc:"How far a slice's size may vary, up to average_size."`
	Delay         Micros `yaml:"delay" doc:"The pause after each slice. A bare number is in microseconds."`
}

func (s *slicer) Toxic() Toxic {
	return s.with(&toxi.SlicerToxic{AverageSize: s.AverageSize, SizeVariation: s.SizeVariation, Delay: int(s.Delay)})
}

func (s *slicer) Validate() error {
	if err := s.Reach.Validate(); err != nil {
		return err
	}
	return s.Toxic().Check()
}

type limitData struct {
	Reach `yaml:",inline"`
	Bytes int64 `yaml:"bytes" doc:"How many bytes pass before the connection closes." required:"true"`
}

func (s *limitData) Toxic() Toxic { return s.with(&toxi.LimitDataToxic{Bytes: s.Bytes}) }
