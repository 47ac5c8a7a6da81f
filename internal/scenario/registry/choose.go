package registry

import (
	"fmt"
	"maps"
	"slices"

	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// Names lists the protocols' names.
func Names() (names []string) {
	for _, entry := range All() {
		names = append(names, entry.Name)
	}
	return names
}

// Aliases gives the protocol that each alias stands for. The aliases are the catalogue's names for those families.
var Aliases = map[string]string{"rabbitmq": "amqp091", "eventhubs": "servicebus"}

// NamesAndAliases lists all that a person may type for a protocol.
func NamesAndAliases() []string {
	names := slices.AppendSeq(Names(), maps.Keys(Aliases))
	slices.Sort(names)
	return slices.Compact(names)
}

// Choose is Find for a name or an alias that a person typed.
func Choose(typed string) (Entry, error) {
	name, _ := settings.Choose(typed, NamesAndAliases())
	entry, ok := Find(name)
	if !ok {
		entry, ok = Find(Aliases[name])
	}
	if !ok {
		return entry, fmt.Errorf("protocol: %q is unknown; %s", typed, settings.Suggest(typed, NamesAndAliases()))
	}
	return entry, nil
}
