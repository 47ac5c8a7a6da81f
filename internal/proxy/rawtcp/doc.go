// Package rawtcp makes a TCP connection's reads and writes cheaper, and changes nothing else.
package rawtcp
