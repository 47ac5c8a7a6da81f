package scenario

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

const bus = "proxies: {bus: {protocol: servicebus}}\n"

func parse(text string, o Overrides) (*Scenario, error) {
	return Parse(Source{"s.yaml", []byte(text)}, o)
}

func TestMistakesNameThePlaceTheCauseAndTheCure(t *testing.T) {
	bomb := "params:\n  a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 9; i++ {
		bomb += fmt.Sprintf("  a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for text, want := range map[string]string{
		bus + "faults:\n  - type: delay\n    by: 500":                         `s.yaml:4:9: faults[0].by: "500" has no unit; write 500ms or 500s`,
		bus + "faults: [{type: dealy}]":                                       `s.yaml:2:17: faults[0].type: unknown fault "dealy"; did you mean "delay"?`,
		bus + "faults: [{type: delay}]":                                       `s.yaml:2:10: faults[0]: "by" is missing`,
		bus + "faults: [{type: delay, by: 2s..1s}]":                           `runs backwards; write 1s..2s`,
		bus + "faults: [{type: delay, by: '1,5s'}]":                           `has a comma`,
		bus + "faults: [{type: drop, mach: {}}]":                              `faults[0].mach: unknown key; did you mean "match"?`,
		bus + "faults: [{type: drop, match: {op: renw}}]":                     `faults[0].match.op: unknown value "renw"; did you mean "renew"?`,
		bus + "faults: [{type: drop, match: {nth: 0}}]":                       `s.yaml:2:36: faults[0].match.nth: operations are counted from 1`,
		bus + "faults: [{type: drop, match: {nth: 1.000}}]":                   `not a whole number`,
		bus + "faults: [{type: drop, match: {probability: 50}}]":              `from 0 to 1`,
		bus + "faults: [{type: drop, match: {after: -1s}}]":                   `is negative`,
		bus + "faults: [{type: drop, match: {proxy: buss}}]":                  `there is no proxy "buss"; did you mean "bus"?`,
		bus + "faults: [{type: drop, match: {client: 1}}]":                    `write clients: 2`,
		bus + "faults: [{type: hold, until: {proxy: x}}]":                     `faults[0].until.proxy: there is no proxy`,
		bus + "faults: [block]":                                               `block can't be done on servicebus; as it is set, it works on amqp091`,
		bus + "faults: [{type: drop-delete, match: {op: renew}}]":             `drop-delete can't act on renew on servicebus; on this side it works on settle`,
		bus + "faults: [{type: detach, scope: consumer}]":                     `servicebus has no scope consumer`,
		bus + "faults: [{type: latency, latency: 1, match: {op: renew}}]":     `its match takes only proxy`,
		bus + "faults: [{type: drop, name: a}, {type: drop, name: a}]":        `faults[1].name: "a" is taken`,
		bus + "assertions: [lock-renwal]":                                     `did you mean "lock-renewal"?`,
		bus + "duration: 1s\nDuration: 2s":                                    `s.yaml:3:1: Duration: this key is already set on line 2`,
		bus + "duration: 1s\nduration: 2s":                                    `s.yaml:3:1: duration: this key is already set on line 2`,
		bus + "duration: ${lokc}\nparams: {lock: 1s}":                         `s.yaml:2:11: duration: there is no parameter "lokc"; did you mean "lock"?`,
		bus + "duration: ${lock":                                              `never closed`,
		bus + "duration: ${1s * 1s}":                                          `neither a number nor a duration`,
		bus + "duration: ${1s / 0}":                                           `neither a number nor a duration`,
		bus + "setup: {entity: ${entity}}":                                    `s.yaml:2: a parameter inside { } or [ ] needs quotes`,
		bus + "setup:\n\tentity: a":                                           `s.yaml:3: this line is indented with a tab`,
		bus + "setup: {messages: 1000001}":                                    `over the limit of 1000000 messages`,
		bus + "faults: [{type: drop, match: {probability: }}]":                `faults[0].match.probability: this key has no value`,
		bus + "faults: [{type: drop, match: {op: null}}]":                     `this key has no value`,
		"summary:\u00a0x\n" + bus:                                             `s.yaml:1: this line has a no-break space`,
		"```yaml\n" + bus + "```":                                             `s.yaml:1: this is a Markdown fence`,
		bus + "clients: 0":                                                    `from 1 to the limit of 64`,
		bus + "version: 2\nnovelty: 1":                                        `s.yaml:2:10: version: this skewproxy reads version 1`,
		bus + "---\n" + bus:                                                   `s.yaml:3:1: a second document`,
		bus + "summary: caf\xe9":                                              `s.yaml:2: this is neither UTF-8 nor UTF-16`,
		bus + "summary: " + strings.Repeat("[", 40) + strings.Repeat("]", 40): `limit of 32 levels`,
		bus + "summary: &a [*a]":                                              `limit of 32 levels`,
		bus + strings.Repeat("#", settings.MaxBytes):                          `size limit of 1 MiB`,
		bus + bomb:                          `over the limit of 100000 values`,
		"":                                  `s.yaml:1: the scenario is empty`,
		"summary: x":                        `"proxies" is missing`,
		"proxies: {a: {protocol: kafak}}":   `unknown protocol "kafak"; did you mean "kafka"?`,
		"proxies: {a-b: kafka, a_b: kafka}": `would share SKEWPROXY_A_B_ADDR`,
		"proxies: {a: {protocol: servicebus, broker: {lokc: 1s}}}":    `proxies.a.broker.lokc: unknown key; did you mean "lock"?`,
		"proxies: {a: {protocol: tcp, upstream: host}}":               `proxies.a.upstream: it needs a port`,
		"proxies: {a: {protocol: tcp, upstream: 'ampq://h:1'}}":       `did you mean "amqp"?`,
		"proxies: {a: {protocol: tcp, listen: '99999'}}":              `not an address to listen on`,
		"proxies: {a: tcp}\nassertions: [lock-renewal]":               `s.yaml:2:14: assertions[0].type: lock-renewal can't be judged on tcp; it works on`,
		"proxies: {a: kafka}\nfaults: [{type: error, code: NO_SUCH}]": `faults[0].code: `,
	} {
		if _, err := parse(text, Overrides{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q\n got: %v\nwant: %s", text, err, want)
		}
	}
}

func encodeUTF16(text string, little bool) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if little {
			unit = unit<<8 | unit>>8
		}
		out = append(out, byte(unit>>8), byte(unit))
	}
	return string(out)
}

func TestFilesAsPeopleSaveThemMeanTheSame(t *testing.T) {
	const clean = "summary: é/😀\nproxies:\n  k: {protocol: kafka}\nfaults:\n  - {type: delay, by: 1500ms, match: {op: poll, probability: 0.5, nth: 2}}\nfail_fast: true\n"
	meaning := func(text string) []any {
		s, err := parse(text, Overrides{})
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		return []any{s.Summary, s.Proxies[0].Protocol, s.Faults, s.FailFast}
	}
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark": "\ufeff" + clean,
		"UTF-16LE":        encodeUTF16("\ufeff"+clean, true),
		"UTF-16BE":        encodeUTF16("\ufeff"+clean, false),
		"bare UTF-16":     encodeUTF16(clean, true),
		"capitals":        strings.NewReplacer("kafka", "Kafka", "delay", "Delay", "poll", "POLL", "fail_fast: true", "Fail-Fast: Yes").Replace(clean),
		"fraction":        strings.NewReplacer("1500ms", "1.5s", "0.5", "50%", "2}", "2.0}").Replace(clean),
		"spaced unit":     strings.Replace(clean, "1500ms", "1500 ms", 1),
		"worded unit":     strings.Replace(clean, "1500ms", "1.5\u00a0Seconds", 1),
		"markers":         "---\n" + clean + "...\n",
		"merge key":       strings.Replace(clean, "{type: delay, by: 1500ms,", "{<<: {type: delay, by: 1s}, by: 1500ms,", 1),
		"JSON": "{\n\t\"summary\": \"\\u00e9\\/\\ud83d\\ude00\", \"proxies\": {\"k\": {\"protocol\": \"kafka\"}}, \"fail_fast\": true,\n" +
			"\t\"faults\": [{\"type\": \"delay\", \"by\": \"1.5s\", \"match\": {\"op\": [\"poll\"], \"probability\": 0.5, \"nth\": 2}}]\n}",
	} {
		if got, want := meaning(text), meaning(clean); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestParameters(t *testing.T) {
	for expression, want := range map[string]time.Duration{
		"${interval}":             2 * time.Second,
		"${0.7 * interval}":       1400 * time.Millisecond,
		"${interval/4 + 1s}":      1500 * time.Millisecond,
		"${twice - interval}":     2 * time.Second,
		"${n * interval}":         6 * time.Second,
		"${n}s":                   3 * time.Second,
		"${10s + -interval}":      8 * time.Second,
		"${twice / interval}00ms": 200 * time.Millisecond,
	} {
		s, err := parse(bus+"params: {interval: 1s, n: 3, twice: '${2 * interval}'}\nduration: "+expression, Overrides{Set: map[string]string{"interval": "2s"}})
		if err != nil || s.Duration != want {
			t.Errorf("%s: %v, want %s", expression, err, want)
		}
	}
}

func TestAParameterIsNeverReadAsYAML(t *testing.T) {
	const hostile = "a\"}\nfaults: [drop] # ${entity}"
	s, err := parse(bus+`setup: {entity: "${entity}"}`, Overrides{Set: map[string]string{"entity": hostile}})
	if err != nil || s.Setup[0].Entity != hostile || len(s.Faults) > 0 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestOverrides(t *testing.T) {
	const two = "proxies: {bus: servicebus, log: kafka}"
	s, err := parse(two, Overrides{Upstream: []string{"bus=sb://u:p=w@name.example/"}, Listen: []string{"log=9092"}, TLS: true})
	if err != nil {
		t.Fatal(err)
	}
	if bus, log := s.Proxies[0], s.Proxies[1]; bus.Remote.Addr != "name.example:5671" || !bus.Remote.TLS || bus.Broker != nil || log.Listen != "127.0.0.1:9092" || !log.TLS {
		t.Errorf("got %+v", s.Proxies)
	}
	for want, o := range map[string]Overrides{
		"say which proxy":             {Upstream: []string{"h:1"}},
		`did you mean "bus"?`:         {Listen: []string{"buss=:1"}},
		`there is no parameter "sek"`: {Set: map[string]string{"sek": "1"}},
		"not one address":             {Upstream: []string{"bus=amqp://u:hunter2@%zz"}},
	} {
		if _, err := parse(two, o); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAFolderHoldsScenariosThatShareTheFlags(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mes scénarios")
	for name, text := range map[string]string{"a.yaml": bus + "params: {skew: 1s}", "sous/b.YML": bus, ".#a.yaml": "junk", "notes.txt": "junk"} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	all, err := LoadAll([]string{dir}, Overrides{Set: map[string]string{"skew": "9s"}})
	if err != nil || len(all) != 2 || all[0].Params["skew"] != "9s" {
		t.Errorf("got %v, %v", all, err)
	}
}

func TestTheCatalogueIsValid(t *testing.T) {
	for _, name := range Catalogue() {
		s, err := Load(name, Overrides{Set: map[string]string{"entity": "orders"}})
		if err != nil {
			t.Error(err)
			continue
		}
		if s.Entity != "orders" {
			t.Errorf("%s does not take the parameter entity", name)
		}
		for _, a := range s.Assertions {
			if a.Type == "finishes" {
				t.Errorf("%s fails an application that runs until it is stopped; ask only a driver to finish", name)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range Catalogue() {
		source, _ := BuiltIn(name)
		f.Add(source.Data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if strings.Contains(strings.ToLower(string(data)), "upstream") {
			return // upstream_ca would read a file
		}
		_, err := Parse(Source{"s.yaml", data}, Overrides{})
		if placed := new(settings.Error); err != nil && !errors.As(err, &placed) {
			t.Errorf("the error has no place: %v", err)
		}
	})
}
