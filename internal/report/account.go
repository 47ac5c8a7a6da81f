package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Account counts what became of one entity's messages. A message that is
// delivered or settled twice counts once, except under GivenBack.
type Account struct {
	Proxy  string `json:"proxy"`
	Entity string `json:"entity"`
	// PutIn counts those that skewproxy put in, and Published those of the clients that the broker took.
	PutIn     int `json:"put_in"`
	Published int `json:"published"`
	Delivered int `json:"delivered"`
	// Completed counts those that were removed, or committed past.
	Completed    int `json:"completed"`
	GivenBack    int `json:"given_back"`
	DeadLettered int `json:"dead_lettered"`
	// Left counts those that went in or were delivered, and were neither completed nor dead-lettered.
	Left int `json:"left"`
}

// String puts the account in words, such as "orders: 10 put in, 10 delivered, 10 completed".
func (a Account) String() string {
	var words []string
	for _, count := range []struct {
		n      int
		word   string
		always bool
	}{
		{a.PutIn, "put in", false}, {a.Published, "published", false}, {a.Delivered, "delivered", a.PutIn > 0},
		{a.Completed, "completed", a.PutIn+a.Delivered > 0}, {a.GivenBack, "given back", false},
		{a.DeadLettered, "dead-lettered", false}, {a.Left * min(1, a.PutIn+a.Delivered), "left", false},
	} {
		if count.n > 0 || count.always {
			words = append(words, fmt.Sprint(count.n, " ", count.word))
		}
	}
	if len(words) == 0 {
		return a.Entity + ": no messages"
	}
	return a.Entity + ": " + strings.Join(words, ", ")
}

// accountsShown is how many entities the one line of a run's account names.
const accountsShown = 4

// Accounts puts a run's account in one line. It may hold text from the wire.
func Accounts(all []Account) string {
	var parts []string
	for _, a := range all[:min(len(all), accountsShown)] {
		parts = append(parts, a.String())
	}
	if more := len(all) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}

// Changed puts the driver's settings in one line.
func (d Driver) Changed() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(d.Settings)) {
		parts = append(parts, name+"="+d.Settings[name])
	}
	return strings.Join(parts, ", ")
}
