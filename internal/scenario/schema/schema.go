// Package schema describes scenarios for editors and for people, from the tags
// of the settings structs.
package schema

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/skewproxy/skewproxy/assertions"
	"github.com/skewproxy/skewproxy/internal/judge"
	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/match"
	"github.com/skewproxy/skewproxy/internal/scenario/registry"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

//go:generate go test -run FileIsCurrent -update

// URL is where the schema is published.
const URL = "https://raw.githubusercontent.com/skewproxy/skewproxy/main/configs/scenario.schema.json"

const draft = "http://json-schema.org/draft-07/schema#"

type node = map[string]any

// JSON returns the JSON Schema of a scenario. It is draft 7, which editors know best.
func JSON() []byte {
	root := object(new(scenario.Defaults()))
	root["$schema"], root["$id"], root["title"] = draft, URL, "skewproxy scenario"
	root["definitions"] = definitions()
	text, _ := json.MarshalIndent(root, "", " ") // it holds only plain values
	return append(text, '\n')
}

func definitions() node {
	all := scalars()
	all["match"], all["condition"] = object(new(match.Match)), object(new(match.Condition))
	all["proxy"], all["fault"], all["assertion"] = union("protocol", proxies()), union("type", faultKinds()), union("type", assertionKinds())
	return all
}

func scalars() node {
	parameter := ref("parameter")
	return node{
		"parameter": node{"type": "string", "pattern": `\$\{.+\}`},
		"text":      node{"type": []string{"string", "number", "boolean"}},
		"boolean":   anyOf(node{"type": "boolean"}, parameter),
		"integer":   anyOf(node{"type": "integer"}, parameter),
		"number":    anyOf(node{"type": "number"}, node{"type": "string", "pattern": `%$`}, parameter),
		"duration":  anyOf(node{"type": "string", "pattern": `[0-9.] *[A-Za-zµμ]+$`}, node{"const": 0}, parameter),
	}
}

// variant is one protocol, fault or assertion.
type variant struct {
	name, summary string
	keys          node
}

func proxies() (all []variant) {
	for _, name := range registry.NamesAndAliases() {
		entry, _ := registry.Choose(name) // it is one of the names
		keys := object(new(scenario.Proxy), entry.New())
		if properties := keys["properties"].(node); entry.Broker == nil {
			delete(properties, "broker")
		} else {
			properties["broker"] = brokerOptions(entry.Broker())
		}
		all = append(all, variant{name, entry.Summary, keys})
	}
	return all
}

func brokerOptions(options any) node {
	forms := []any{object(options), node{"type": "null"}}
	if choice, ok := options.(registry.BrokerChoice); ok {
		forms = append(forms, node{"enum": choice.Kinds()}, ref("parameter"))
	}
	return anyOf(forms...)
}

func faultKinds() (all []variant) {
	for _, kind := range scenario.FaultTypes() {
		all = append(all, variant{kind.Name, kind.Summary, object(new(judge.FaultSpec), kind.New())})
	}
	return all
}

func assertionKinds() (all []variant) {
	for _, kind := range assertions.Types() {
		all = append(all, variant{kind.Name, kind.Summary, object(new(judge.Spec), kind.New())})
	}
	return all
}

// union is an object whose other keys depend on one. A variant that needs no other key may be given by its name alone.
func union(key string, variants []variant) node {
	names, cases := []any{ref("parameter")}, []any{}
	alone := []any{ref("parameter")}
	for _, v := range variants {
		if len(v.keys["required"].([]string)) <= 1 {
			alone = append(alone, node{"const": v.name})
		}
		names = append(names, node{"const": v.name, "description": v.summary})
		cases = append(cases, node{"if": node{"required": []string{key}, "properties": node{key: node{"const": v.name}}}, "then": v.keys})
	}
	return anyOf(node{"type": "object", "required": []string{key}, "properties": node{key: anyOf(names...)}, "allOf": cases}, anyOf(alone...))
}

// object describes the keys that some settings structs share between them.
func object(targets ...any) node {
	properties, required := node{}, []string{}
	for _, target := range targets {
		for _, f := range settings.Describe(target) {
			doc := f.Doc
			if value := f.Default(); value != "" {
				doc += " Default: " + value + "."
			}
			// Draft 7 ignores what stands beside a $ref, hence the allOf.
			properties[f.Key] = node{"description": doc, "allOf": []any{value(f, f.Value.Type())}}
			if f.Required {
				required = append(required, f.Key)
			}
		}
	}
	return node{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

var (
	// deferred describes the keys of type settings.Value.
	deferred = map[string]node{
		"proxies":    {"type": "object", "minProperties": 1, "additionalProperties": ref("proxy")},
		"faults":     list(ref("fault")),
		"assertions": list(ref("assertion")),
		"broker":     {},
	}
	defined = map[reflect.Type]string{
		reflect.TypeFor[time.Duration]():   "duration",
		reflect.TypeFor[match.Match]():     "match",
		reflect.TypeFor[match.Condition](): "condition",
		reflect.TypeFor[bool]():            "boolean",
		reflect.TypeFor[float64]():         "number",
	}
)

// value describes t, which is the type of f or of a part of it.
func value(f settings.Field, t reflect.Type) node {
	switch {
	case t == reflect.TypeFor[settings.Value]():
		return deferred[f.Key]
	case t == reflect.TypeFor[settings.Text]():
		return node{}
	case defined[t] != "":
		return ref(defined[t])
	case t == f.Element() && f.Choices() != nil:
		return anyOf(node{"enum": f.Choices()}, ref("parameter"))
	case t.PkgPath() == "" && (reflect.Zero(t).CanInt() || reflect.Zero(t).CanUint()):
		return ref("integer")
	case settings.IsScalar(t):
		return ref("text")
	case t == reflect.TypeFor[*string]():
		return anyOf(ref("text"), node{"type": "null"})
	case t.Kind() == reflect.Pointer:
		return value(f, t.Elem())
	case t.Kind() == reflect.Slice:
		return list(value(f, t.Elem()))
	case t.Kind() == reflect.Map:
		return node{"type": "object", "additionalProperties": anyOf(value(f, t.Elem()), node{"type": "null"})}
	default:
		return object(reflect.New(t).Interface())
	}
}

func ref(name string) node { return node{"$ref": "#/definitions/" + name} }

func anyOf(choices ...any) node { return node{"anyOf": choices} }

// list also takes a single item in place of a list of one.
func list(item node) node { return anyOf(node{"type": []string{"array", "null"}, "items": item}, item) }
