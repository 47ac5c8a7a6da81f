package project

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/skewproxy/skewproxy/internal/scenario"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// Family is a folder of the catalogue whose scenarios can test a service: one
// that has a control-consume.
type Family string

const control = "/control-consume"

// Choices lists the families.
func (Family) Choices() (names []string) {
	for _, name := range scenario.Catalogue() {
		if family, ok := strings.CutSuffix(name, control); ok {
			names = append(names, family)
		}
	}
	return names
}

// ParseFamily reads a family's name as a person typed it.
func ParseFamily(typed string) (Family, error) {
	choices := Family("").Choices()
	name, ok := settings.Choose(typed, choices)
	if !ok {
		return "", fmt.Errorf("there is no family %q; %s", typed, settings.Suggest(typed, choices))
	}
	return Family(name), nil
}

// FamilyOf returns the family of a catalogue scenario or of one that is based on it, or "" for any other.
func FamilyOf(sc *scenario.Scenario) Family {
	name := cmp.Or(sc.BasedOn, sc.Name)
	folder, _, _ := strings.Cut(name, "/")
	if !slices.Contains(scenario.Catalogue(), name) || !slices.Contains(Family("").Choices(), folder) {
		return ""
	}
	return Family(folder)
}

// Control names the family's scenario in which a consumer meets no fault.
func (f Family) Control() string { return string(f) + control }

// Controls names the family's scenarios in which a consumer and a publisher meet no fault.
func (f Family) Controls() []string { return []string{f.Control(), string(f) + "/control-produce"} }

// Protocols names the protocols of the family's proxies, in their order.
func (f Family) Protocols() []string { return protocols()[f] }

var protocols = sync.OnceValue(func() map[Family][]string {
	all := map[Family][]string{}
	for _, name := range Family("").Choices() {
		for _, p := range Family(name).Proxies(scenario.Overrides{}) {
			all[Family(name)] = append(all[Family(name)], p.Protocol)
		}
	}
	return all
})

// Variable names the variable in which a service of the family is given its broker.
func (f Family) Variable() string {
	return cmp.Or(map[Family]string{
		"kafka": "KAFKA_BOOTSTRAP_SERVERS", "rabbitmq": "AMQP_URL", "sqs": "AWS_ENDPOINT_URL_SQS", "azure-queue": "AZURE_STORAGE_CONNECTION_STRING",
		"servicebus": "SERVICEBUS_CONNECTION_STRING", "eventhubs": "EVENTHUB_CONNECTION_STRING",
	}[f], "SKEWPROXY_ADDR")
}

// Scenarios names the family's scenarios.
func (f Family) Scenarios() []string {
	return slices.DeleteFunc(scenario.Catalogue(), func(name string) bool { return !strings.HasPrefix(name, string(f)+"/") })
}

// Proxies returns the proxies that a service of the family needs. The first leads
// to the broker that holds its messages. Of o, only what suits any proxy counts.
func (f Family) Proxies(o scenario.Overrides) []scenario.Proxy {
	source, _ := scenario.BuiltIn(f.Control()) // a family has one
	for _, o := range []scenario.Overrides{{TLS: o.TLS, Broker: o.Broker}, {TLS: o.TLS}} {
		if sc, err := scenario.Parse(source, o); err == nil {
			return sc.Proxies
		}
	}
	panic("the catalogue's " + f.Control() + " is not valid")
}
