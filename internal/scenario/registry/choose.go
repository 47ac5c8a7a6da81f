package registry

import (
	"fmt"

	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// Names lists the protocols' names.
func Names() (names []string) {
	for _, entry := range All() {
		names = append(names, entry.Name)
	}
	return names
}

// Choose is Find for a name that a person typed.
func Choose(typed string) (Entry, error) {
	name, _ := settings.Choose(typed, Names())
	entry, ok := Find(name)
	if !ok {
		return entry, fmt.Errorf("protocol: %q is unknown; %s", typed, settings.Suggest(typed, Names()))
	}
	return entry, nil
}
