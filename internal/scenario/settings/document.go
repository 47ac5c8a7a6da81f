package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of a document.
const (
	MaxBytes  = 1 << 20
	MaxValues = 100_000 // with aliases expanded
	MaxDepth  = 32
	// maxText bounds the text of all values together, with aliases expanded.
	maxText = 4 * MaxBytes
)

// Parse reads one YAML or JSON document in UTF-8 or UTF-16, and expands its
// aliases and merge keys.
func Parse(data []byte) (Value, error) {
	if len(data) > MaxBytes {
		return Value{}, &Error{Cause: "it is over the size limit of 1 MiB"}
	}
	text, err := toUTF8(data)
	if err != nil {
		return Value{}, err
	}
	if json.Valid(text) {
		text = jsonAsYAML(text)
	}
	root, err := onlyDocument(text)
	if err != nil || root == nil {
		return Value{}, err
	}
	root, err = new(expander).expand(root, 0)
	return Value{Node: root}, err
}

func toUTF8(data []byte) ([]byte, error) {
	var plain transform.Transformer = transform.Nop
	switch { // UTF-16 with no byte-order mark shows in its first character
	case len(data) >= 2 && data[0] != 0 && data[1] == 0:
		plain = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case len(data) >= 2 && data[0] == 0 && data[1] != 0:
		plain = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(plain), data)
	if err != nil {
		return nil, &Error{Cause: fmt.Sprintf("it can't be read as text (%v); save it as UTF-8", err)}
	}
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) {
			return nil, &Error{Line: i + 1, Cause: "this is neither UTF-8 nor UTF-16; save the file as UTF-8"}
		}
	}
	return bytes.TrimRight(text, "\x00\x1a"), nil
}

var jsonEscape = regexp.MustCompile(`\\u[dD][89abAB]..\\u....|\\.`)

// jsonAsYAML rewrites the little of JSON that the YAML parser refuses: tabs
// between tokens, escaped slashes and surrogate pairs.
func jsonAsYAML(text []byte) []byte {
	return jsonEscape.ReplaceAllFunc(bytes.ReplaceAll(text, []byte("\t"), []byte(" ")), func(escape []byte) []byte {
		var plain string
		if (len(escape) > 2 || escape[1] == '/') && json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &plain) == nil {
			return []byte(plain)
		}
		return escape
	})
}

func onlyDocument(text []byte) (root *yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, syntaxError(err, text)
		}
		if v := (Value{Node: document.Content[0]}); !v.Absent() {
			if root != nil {
				return nil, v.Errorf("a second document starts here; give each a file of its own")
			}
			root = v.Node
		}
	}
}

var syntaxLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// slips are the common causes of a syntax error, by how their line looks.
var slips = []struct {
	line  *regexp.Regexp
	cause string
}{
	{regexp.MustCompile(`[{\[].*[:,\[]\s*\$\{`), `a parameter inside { } or [ ] needs quotes; write "${name}"`},
	{regexp.MustCompile(`^ *\t`), "this line is indented with a tab; use spaces"},
	{regexp.MustCompile(`(^ *-?|:)\x{a0}`), "this line has a no-break space; use a plain one"},
	{regexp.MustCompile("^```"), "this is a Markdown fence; remove it"},
	{regexp.MustCompile(`(^|\s)//`), "a comment starts with #, and not with //"},
}

func syntaxError(err error, text []byte) error {
	e := &Error{Line: 1, Cause: "not valid YAML: " + syntaxLine.ReplaceAllString(err.Error(), "")}
	if m := syntaxLine.FindStringSubmatch(err.Error()); m != nil && m[1] != "" {
		e.Line, _ = strconv.Atoi(m[1])
	}
	// The parser may name the line before or after the one at fault.
	lines := strings.Split(string(text), "\n")
	for i := max(0, e.Line-2); i < min(len(lines), e.Line+1); i++ {
		for _, slip := range slips {
			if slip.line.MatchString(lines[i]) {
				return &Error{Line: i + 1, Cause: slip.cause}
			}
		}
	}
	return e
}

// expander copies a tree without its aliases, within the limits.
type expander struct{ values, text int }

func (x *expander) expand(node *yaml.Node, depth int) (*yaml.Node, error) {
	x.values++
	x.text += len(node.Value)
	switch at := (Value{Node: node}); {
	case x.values > MaxValues || x.text > maxText:
		return nil, at.Errorf("with its aliases expanded, the document is over the limit of %d values or 4 MiB", MaxValues)
	case depth > MaxDepth:
		return nil, at.Errorf("this is nested deeper than the limit of %d levels", MaxDepth)
	case node.Kind == yaml.AliasNode:
		return x.expand(node.Alias, depth+1)
	}
	clone := *node
	clone.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		var err error
		if clone.Content[i], err = x.expand(child, depth+1); err != nil {
			return nil, err
		}
	}
	if clone.Kind == yaml.MappingNode {
		return &clone, merge(&clone)
	}
	return &clone, nil
}

// merge replaces a mapping's << key with the keys that it brings and the mapping lacks.
func merge(mapping *yaml.Node) error {
	entries, err := Value{Node: mapping}.Entries()
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Key.Node.ShortTag() == "!!merge" })
	if i < 0 {
		return err
	}
	mapping.Content = slices.Delete(mapping.Content, 2*i, 2*i+2)
	has := map[string]bool{}
	for _, e := range entries {
		has[e.Name] = true
	}
	for _, source := range entries[i].Value.Items() {
		brought, err := source.Entries()
		if err != nil {
			return err
		}
		for _, e := range brought {
			if !has[e.Name] {
				has[e.Name] = true
				mapping.Content = append(mapping.Content, e.Key.Node, e.Value.Node)
			}
		}
	}
	return nil
}
