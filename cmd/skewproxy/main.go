// Command skewproxy is a protocol-aware chaos proxy for messaging brokers.
package main

import "github.com/skewproxy/skewproxy/cli"

func main() { cli.Main() }
