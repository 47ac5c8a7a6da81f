// Package configs is the catalogue: the scenarios and suites built into skewproxy.
package configs

import "embed"

// FS holds each scenario as <name>.yaml, and each suite as suites/<name>.yaml.
//
//go:embed */*.yaml
var FS embed.FS
