// Package driver is skewproxy's side of the driver contract in docs/drivers.md.
package driver

import (
	"encoding/json"
	"time"
)

// Version is the version of the contract.
const Version = 1

// Role is what a driver does with its entity.
type Role string

// The roles.
const (
	Produce Role = "produce"
	Consume Role = "consume"
	// Transform consumes, and publishes an output for each input in a transaction that also commits the input.
	Transform Role = "transform"
)

// Choices lists the roles.
func (Role) Choices() []string { return []string{string(Produce), string(Consume), string(Transform)} }

// Workload is what a scenario asks of a driver.
type Workload struct {
	Role     Role              `yaml:"role" doc:"Whether the driver publishes messages, handles them, or turns each into another in a transaction; consume if left out."`
	Count    int               `yaml:"count" doc:"How many different messages it publishes or settles before it exits; 0 is until it is stopped."`
	Handler  time.Duration     `yaml:"handler" doc:"How long a consumer works on each message."`
	Interval time.Duration     `yaml:"interval" doc:"How long a producer waits between messages."`
	Options  map[string]string `yaml:"options" doc:"Settings for the driver, which answers unsupported for one that it does not know."`
}

// Line returns the line for a driver's standard input, with its newline.
func (w Workload) Line(entity string) []byte {
	if w.Role == "" {
		w.Role = Consume
	}
	if w.Options == nil {
		w.Options = map[string]string{}
	}
	line, _ := json.Marshal(struct { // strings and numbers can't fail
		Version    int               `json:"version"`
		Role       Role              `json:"role"`
		Entity     string            `json:"entity"`
		Count      int               `json:"count"`
		HandlerMS  int64             `json:"handler_ms"`
		IntervalMS int64             `json:"interval_ms"`
		Options    map[string]string `json:"options"`
	}{Version, w.Role, entity, w.Count, w.Handler.Milliseconds(), w.Interval.Milliseconds(), w.Options})
	return append(line, '\n')
}
