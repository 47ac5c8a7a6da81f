// Package terminal writes for a person: in colour and with live progress on a
// terminal, and plainly anywhere else.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"
)

// Style is a way to show text.
type Style string

// The styles.
const (
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "1;31"
	Green  Style = "1;32"
	Yellow Style = "1;33"
)

// Printer is safe for concurrent use. What is written to it goes above its status line.
type Printer struct {
	out    io.Writer
	colour bool
	live   *os.File // the terminal, if there is a status line

	mu     sync.Mutex
	status bool // the status line is showing
}

// New returns a printer that suits out and the environment.
func New(out io.Writer) *Printer {
	p := &Printer{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && os.Getenv("CI") == "" {
		p.live, p.colour = file, os.Getenv("NO_COLOR") == ""
	}
	return p
}

// Live reports whether the printer shows a status line.
func (p *Printer) Live() bool { return p.live != nil }

// Paint returns text, made safe, in a style.
func (p *Printer) Paint(style Style, text string) string {
	if !p.colour {
		return Text(text)
	}
	return "\x1b[" + string(style) + "m" + Text(text) + "\x1b[0m"
}

// Printf prints as it is told; pass text from users or the wire through Text or Paint.
func (p *Printer) Printf(format string, args ...any) { _, _ = fmt.Fprintf(p, format, args...) }

func (p *Printer) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	return p.out.Write(text)
}

// Above returns a writer to another stream on the same terminal, which also keeps clear of the status line.
func (p *Printer) Above(out io.Writer) io.Writer { return above{p, out} }

type above struct {
	p   *Printer
	out io.Writer
}

func (a above) Write(text []byte) (int, error) {
	a.p.mu.Lock()
	defer a.p.mu.Unlock()
	a.p.erase()
	return a.out.Write(text)
}

// Status replaces the status line, or removes it for "". It does nothing off a terminal.
func (p *Printer) Status(text string) {
	if p.live == nil {
		return
	}
	line := []rune(Text(text))
	if width, _, err := term.GetSize(int(p.live.Fd())); err == nil && width > 1 {
		line = line[:min(len(line), width-1)]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	if p.status = text != ""; p.status {
		_, _ = io.WriteString(p.out, p.Paint(Dim, string(line)))
	}
}

func (p *Printer) erase() {
	if p.status {
		_, _ = io.WriteString(p.out, "\r\x1b[K")
		p.status = false
	}
}

// Text makes one line of text safe for a terminal, by spelling out what doesn't print.
func Text(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Lines is Text for several lines, each with a prefix and a newline.
func Lines(prefix, text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(prefix + Text(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")) + "\n")
	}
	return out.String()
}
